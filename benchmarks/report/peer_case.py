"""A test-case folder as a peer sees it."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray


class Call(NamedTuple):
    """A peer that is ready to run a case."""

    #: All that is timed.
    run: Callable[[], object]
    #: Gives the results of a call, after at least one `run`.
    outputs: Callable[[], Sequence[Any]]


def read_tensors(folder: Path, kind: str) -> dict[str, NDArray[Any]]:
    files = sorted(folder.glob(f"test_data_set_0/{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
    return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in map(onnx.load_tensor, files)}


class PeerCase:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.file = folder / "model.onnx"
        self.graph = onnx.load(self.file).graph
        self.inputs = read_tensors(folder, "input")
        self.expected = read_tensors(folder, "output")
        self.tolerance = json.loads((folder / "data.json").read_text())

    def weights(self, *shape: int) -> NDArray[Any]:
        """The model's only constant of that shape."""
        (tensor,) = (each for each in self.graph.initializer if tuple(each.dims) == shape)
        return onnx.numpy_helper.to_array(tensor)

    def check(self, outputs: Sequence[Any]) -> None:
        """Raises AssertionError unless they have the expected shapes and values."""
        for output, expected in zip(map(np.asarray, outputs), self.expected.values(), strict=True):
            np.testing.assert_equal(output.shape, expected.shape)
            relative = self.tolerance["rtol"] if expected.dtype.kind == "f" else 0
            np.testing.assert_allclose(output, expected, rtol=relative, atol=self.tolerance["atol"])
