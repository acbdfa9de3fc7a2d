"""Writes a model as a test-case folder. Expected outputs come from ONNX Runtime (ORT) with its optimisations off."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import numpy_helper

import numpy as np

Array = NDArray[Any]
Feed = Mapping[str, Array]


@dataclass(frozen=True)
class Tolerance:
    """`share` is the absolute tolerance, as a share of the largest magnitude in the first real output."""

    rtol: float
    share: float


FLOAT = Tolerance(1e-3, 1e-4)
HALF = Tolerance(1e-2, 5e-3)
# One flipped rounding moves every later layer, so two right int8 runs differ about as much as either does from float.
INT8 = Tolerance(0.0, 0.08)


def plain_session(path: Path) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return ort.InferenceSession(str(path), options)


def run(path: Path, feed: Feed) -> dict[str, Any]:
    session = plain_session(path)
    values = session.run(None, {i.name: feed[i.name] for i in session.get_inputs()})
    return {o.name: v for o, v in zip(session.get_outputs(), values, strict=False)}


def serialized(value: Any, name: str) -> bytes:
    if isinstance(value, list):  # ZipMap's sequence of maps
        maps = [numpy_helper.from_dict({k: np.array(v, np.float32) for k, v in row.items()}) for row in value]
        return bytes(onnx.helper.make_sequence(name, onnx.SequenceProto.MAP, maps).SerializeToString())
    return bytes(numpy_helper.from_array(value, name).SerializeToString())


def write_case(case: Path, source: Path | onnx.ModelProto, feeds: Sequence[Feed], tolerance: Tolerance = FLOAT) -> None:
    """The first feed is the one that `clew bench` times. A feed may have inputs that the model lacks."""
    shutil.rmtree(case, ignore_errors=True)
    case.mkdir(parents=True)
    if isinstance(source, Path):
        shutil.copyfile(source, case / "model.onnx")
        for data in source.parent.glob(source.name + "?data"):
            shutil.copyfile(data, case / data.name)
    else:
        onnx.save(source, case / "model.onnx")
    session = plain_session(case / "model.onnx")
    largest = 0.0
    for number, feed in enumerate(feeds):
        folder = case / f"test_data_set_{number}"
        folder.mkdir()
        inputs = {i.name: feed[i.name] for i in session.get_inputs()}
        outputs = dict(zip((o.name for o in session.get_outputs()), session.run(None, inputs), strict=False))
        for kind, values in (("input", inputs), ("output", outputs)):
            for index, (name, value) in enumerate(values.items()):
                (folder / f"{kind}_{index}.pb").write_bytes(serialized(value, name))
        reals = [v for v in outputs.values() if isinstance(v, np.ndarray) and v.dtype.kind == "f" and v.size]
        largest = max(largest, float(np.abs(reals[0]).max()) if reals else 1.0)
    (case / "data.json").write_text(
        json.dumps({"rtol": tolerance.rtol, "atol": float(f"{tolerance.share * largest:.2g}")})
    )


def sibling(case: Path, suffix: str) -> Path:
    return case.with_name(f"{case.name}_{suffix}")


def scratch(case: Path, name: str) -> Path:
    folder = case.parent / ".exports"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name
