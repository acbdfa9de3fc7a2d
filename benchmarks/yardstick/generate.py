"""Writes the speed yardstick as ONNX test-case folders, OUT/CLASS/WORKLOAD, which `clew bench OUT` times."""

import argparse
from collections.abc import Collection
from pathlib import Path

from builder import Model
from others import OTHERS
from workloads import CLASSES

FOLDERS = CLASSES | {f"other_{name}": workloads for name, workloads in OTHERS.items()}


def write(out: Path, seed: int = 0, only: Collection[str] = ()) -> list[Path]:
    """Returns the folders. `only` names workloads or whole classes."""
    folders = []
    for name, workloads in FOLDERS.items():
        for workload in workloads:
            if not only or name in only or workload.__name__ in only:
                folders.append(out / name / workload.__name__)
                model = Model(seed)
                model.save(folders[-1], workload(model))
    return folders


if __name__ == "__main__":
    names = [*FOLDERS, *(workload.__name__ for workloads in FOLDERS.values() for workload in workloads)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="of the weights and inputs")
    parser.add_argument("--only", nargs="+", choices=names, default=(), metavar="NAME", help="workloads or classes")
    arguments = parser.parse_args()
    print(*write(arguments.out, arguments.seed, arguments.only), sep="\n")
