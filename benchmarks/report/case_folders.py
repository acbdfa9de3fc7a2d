"""The test-case folders that the reports time."""

from collections.abc import Collection
from pathlib import Path

from builder import Model
from generate import FOLDERS
from programs import BUILD

#: Every class and workload of the yardstick.
NAMES = [*FOLDERS, *(workload.__name__ for workloads in FOLDERS.values() for workload in workloads)]


def yardstick_folders(only: Collection[str]) -> list[Path]:
    """In the yardstick's own order. `only` names workloads or whole classes."""
    return [
        BUILD / "yardstick" / name / workload.__name__
        for name, workloads in FOLDERS.items()
        for workload in workloads
        if not only or name in only or workload.__name__ in only
    ]


def is_held_out(class_name: str) -> bool:
    return class_name.startswith("other_")


def write_one_node_case() -> Path:
    """It negates one float, so all its cost is overhead."""
    folder, model = BUILD / "report/one_node", Model()
    model.save(folder, [model.Neg(model.input("x", model.normal(1)))])
    return folder
