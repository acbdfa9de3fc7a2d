"""Writes a graph in ONNX's text syntax, with its inputs and right outputs, as a test-case folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def to_proto(value: Any, info: onnx.ValueInfoProto) -> Any:
    """Numbers and lists of them take the element type that the model declares. A message stays as it is."""
    if isinstance(value, onnx.TensorProto | onnx.SequenceProto | onnx.OptionalProto | onnx.MapProto):
        return value
    data = np.array(value, helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type))
    return numpy_helper.from_array(data, info.name)


@dataclass
class Case:
    name: str
    graph: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    opset: int = 21
    ml_opset: int | None = None

    def model(self) -> onnx.ModelProto:
        opsets = f'"": {self.opset}' + (f', "ai.onnx.ml": {self.ml_opset}' if self.ml_opset else "")
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {self.name} {self.graph}")
        onnx.checker.check_model(model)
        return model

    def write(self, parent: Path) -> Path:
        """Returns the case's folder."""
        model = self.model()
        data_set = parent / self.name / "test_data_set_0"
        data_set.mkdir(parents=True, exist_ok=True)
        onnx.save(model, data_set.parent / "model.onnx")
        sides = ("input", model.graph.input, self.inputs), ("output", model.graph.output, self.outputs)
        for kind, infos, values in sides:
            for i, (info, value) in enumerate(zip(infos, values, strict=True)):
                (data_set / f"{kind}_{i}.pb").write_bytes(to_proto(value, info).SerializeToString())
        return data_set.parent
