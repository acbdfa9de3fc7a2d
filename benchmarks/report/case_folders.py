"""The test-case folders that the reports time."""

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path

import onnx
from onnx import numpy_helper

import numpy as np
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


def for_bfloat16(folder: Path) -> Path:
    """The same case, whose real outputs may be off by 2% of their largest magnitude, as `clew bench` allows halves."""
    copy = BUILD / "report/bfloat16" / folder.name
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy, copy_function=os.symlink, ignore=shutil.ignore_patterns("data.json"))
    outputs = [numpy_helper.to_array(onnx.load_tensor(file)) for file in folder.glob("*/output_*.pb")]
    largest = max((np.abs(y[np.isfinite(y)]).max(initial=0) for y in outputs if y.dtype.kind == "f"), default=0)
    own = json.loads((folder / "data.json").read_text())
    (copy / "data.json").write_text(json.dumps(own | {"atol": max(own["atol"], 0.02 * float(largest))}))
    return copy


def is_held_out(class_name: str) -> bool:
    return class_name.startswith("other_")


def write_one_node_case() -> Path:
    """It negates one float, so all its cost is overhead."""
    folder, model = BUILD / "report/one_node", Model()
    model.save(folder, [model.Neg(model.input("x", model.normal(1)))])
    return folder
