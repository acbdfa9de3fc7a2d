"""Writes a test-case folder whose right outputs are what a peer gives."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import numpy_helper

import numpy as np
from case_writer import write_data_set


def maps_to_proto(maps: list[dict[Any, float]]) -> onnx.SequenceProto:
    """What a ZipMap gives."""
    sequence = onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP)
    for each in maps:
        values = numpy_helper.from_list([np.array(value, np.float32) for value in each.values()])
        words = [key.encode() for key in each if isinstance(key, str)]
        key_type = onnx.TensorProto.STRING if words else onnx.TensorProto.INT64
        sequence.map_values.add(key_type=key_type, keys=[] if words else each, string_keys=words, values=values)
    return sequence


def record(
    folder: Path, model: onnx.ModelProto, calls: Sequence[dict[str, Any]], peer: Any = None, **tolerances: float
) -> None:
    """A data set for each call. The peer is ONNX Runtime unless another is given."""
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    (folder / "data.json").write_text(json.dumps(tolerances))
    peer = peer or onnxruntime.InferenceSession(folder / "model.onnx")
    for number, feeds in enumerate(calls):
        outputs = [maps_to_proto(each) if isinstance(each, list) else each for each in peer.run(None, feeds)]
        write_data_set(folder, number, [feeds[each.name] for each in model.graph.input], outputs)
