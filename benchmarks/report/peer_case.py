"""A test-case folder as a peer sees it."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from numpy.typing import NDArray

import numpy as np


class Call(NamedTuple):
    """A peer that is ready to run a case."""

    #: All that is timed.
    run: Callable[[], object]
    #: Gives the results of a call, after at least one `run`.
    outputs: Callable[[], Sequence[Any]]


def numbered_files(data_set: Path, kind: str) -> list[Path]:
    return sorted(data_set.glob(f"{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))


def read_inputs(data_set: Path) -> dict[str, NDArray[Any]]:
    tensors = map(onnx.load_tensor, numbered_files(data_set, "input"))
    return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors}


def as_array(output: Any) -> NDArray[Any]:
    """ZipMap's list of maps becomes a row of values for each."""
    return np.asarray([[row[key] for key in sorted(row)] for row in output] if isinstance(output, list) else output)


def read_output(file: Path, port: onnx.ValueInfoProto) -> NDArray[Any]:
    if port.type.HasField("sequence_type"):
        return as_array(onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(file.read_bytes())))
    return onnx.numpy_helper.to_array(onnx.load_tensor(file)).copy()


class PeerCase:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.file = folder / "model.onnx"
        self.graph = onnx.load(self.file, load_external_data=False).graph
        self.inputs = read_inputs(folder / "test_data_set_0")
        outputs = zip(numbered_files(folder / "test_data_set_0", "output"), self.graph.output, strict=True)
        self.expected = {port.name: read_output(file, port) for file, port in outputs}
        self.tolerance = json.loads((folder / "data.json").read_text())

    def weights(self, *shape: int) -> NDArray[Any]:
        """The model's only constant of that shape."""
        (tensor,) = (each for each in self.graph.initializer if tuple(each.dims) == shape)
        return onnx.numpy_helper.to_array(tensor)

    def check(self, outputs: Sequence[Any]) -> None:
        """Raises AssertionError unless they have the expected shapes and values."""
        for output, expected in zip(map(as_array, outputs), self.expected.values(), strict=True):
            np.testing.assert_equal(output.shape, expected.shape)
            relative = self.tolerance["rtol"] if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(output, expected, rtol=relative, atol=self.tolerance["atol"])
