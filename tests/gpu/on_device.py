"""The device that the tests of GPUs run on, and the cases that they take."""

import os
from pathlib import Path

import onnx

from programs import CONFORMANCE, clew, results

DEVICE = os.environ.get("CLEW_TEST_DEVICE", "cuda")
#: A driver takes about half a second to compile each case.
EVERY = int(os.environ.get("CLEW_TEST_EVERY", "1"))
YARDSTICK = ("control", "small", "fused")


def native_node_cases() -> list[Path]:
    """Of ONNX's cases, those that pass on the CPU with no fallback."""
    folders = sorted((CONFORMANCE / "node").iterdir())[::EVERY]
    return [
        Path(case["path"]) for case in results("test", *folders, "--no-fallback").values() if case["status"] == "pass"
    ]


def is_wholly_on_the_device(folder: Path) -> bool:
    inputs = sorted((folder / "test_data_set_0").glob("input_*.pb"), key=lambda path: int(path.stem.partition("_")[2]))
    names = [port.name for port in onnx.load(folder / "model.onnx", load_external_data=False).graph.input]
    given = [f"{name}={path}" for name, path in zip(names, inputs, strict=False)]
    return "\n0 steps on the CPU" in clew("explain", folder / "model.onnx", *given, "--device", DEVICE).stdout
