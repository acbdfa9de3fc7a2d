"""What `clew quantize --int8` makes of a float test case."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

import numpy as np
from clew_bench import CLEW, bench
from machine import output_of
from peer_case import numbered_files


def inputs_of(data_set: Path) -> list[str]:
    return [f"{onnx.load_tensor(file).name}={file}" for file in numbered_files(data_set, "input")]


def measure(folder: Path, seconds: float) -> dict[str, Any]:
    """It calibrates on the second data set, and is timed and judged on the first. The model has one output."""
    judged, sample = folder / "test_data_set_0", folder / "test_data_set_1"
    with TemporaryDirectory(prefix="clew-int8-") as scratch:
        model = Path(scratch) / "int8.onnx"
        output_of(CLEW, "quantize", folder / "model.onnx", "--int8", "-o", model, *inputs_of(sample))
        (timed,) = bench([model], 1, seconds, scratch, *inputs_of(judged))
        actual = np.load(output_of(CLEW, "run", model, *inputs_of(judged), "--out", scratch).strip()).ravel()
    expected = onnx.numpy_helper.to_array(onnx.load_tensor(judged / "output_0.pb")).ravel()
    return {"timed": timed, "cosine": float(actual @ expected / np.linalg.norm(actual) / np.linalg.norm(expected))}
