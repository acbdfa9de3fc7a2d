"""Writes a graph in ONNX's text syntax, with its inputs and right outputs, as a test-case folder."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx
from onnx import helper, numpy_helper

import numpy as np


def to_proto(value: Any, info: onnx.ValueInfoProto) -> Any:
    """Numbers and lists of them take the element type that the model declares. A message stays as it is."""
    if isinstance(value, onnx.TensorProto | onnx.SequenceProto | onnx.OptionalProto | onnx.MapProto):
        return value
    data = np.array(value, helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type))
    return numpy_helper.from_array(data, info.name)


def write_data_set(folder: Path, number: int, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
    """Each value is an array or a message."""
    data_set = folder / f"test_data_set_{number}"
    data_set.mkdir(parents=True, exist_ok=True)
    for kind, values in (("input", inputs), ("output", outputs)):
        for i, value in enumerate(values):
            proto = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            (data_set / f"{kind}_{i}.pb").write_bytes(proto.SerializeToString())


@dataclass
class Case:
    name: str
    graph: str
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    opset: int = 21
    ml_opset: int | None = None
    rtol: float = 1e-3
    atol: float = 1e-7
    #: Initializers by name, too large for the text.
    weights: dict[str, Any] = field(default_factory=dict)
    #: For forms that ONNX's checker would refuse.
    edit: Callable[[onnx.ModelProto], None] | None = None

    def model(self) -> onnx.ModelProto:
        opsets = f'"": {self.opset}' + (f', "ai.onnx.ml": {self.ml_opset}' if self.ml_opset else "")
        opsets += ', "com.microsoft": 1' if "com.microsoft" in self.graph else ""
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> {self.name} {self.graph}")
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in self.weights.items())
        onnx.checker.check_model(model)
        if self.edit:
            self.edit(model)
        return model

    def write(self, parent: Path) -> Path:
        """Returns the case's folder."""
        model = self.model()
        folder = parent / self.name
        sides = (self.inputs, model.graph.input), (self.outputs, model.graph.output)
        inputs, outputs = ([to_proto(*pair) for pair in zip(*side, strict=True)] for side in sides)
        write_data_set(folder, 0, inputs, outputs)
        onnx.save(model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"rtol": self.rtol, "atol": self.atol}))
        return folder
