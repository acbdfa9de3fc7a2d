"""Writes a test-case folder whose right outputs are what a peer gives."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import numpy_helper


def record(
    folder: Path, model: onnx.ModelProto, calls: Sequence[dict[str, Any]], peer: Any = None, **tolerances: float
) -> None:
    """A data set for each call. The peer is ONNX Runtime unless another is given."""
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps(tolerances))
    peer = peer or onnxruntime.InferenceSession(folder / "model.onnx")
    for number, feeds in enumerate(calls):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        inputs = [feeds[each.name] for each in model.graph.input]
        for kind, arrays in (("input", inputs), ("output", peer.run(None, feeds))):
            for i, array in enumerate(arrays):
                onnx.save_tensor(numpy_helper.from_array(array), str(data_set / f"{kind}_{i}.pb"))
