"""The models that every platform must run, with the calls to make and ONNX Runtime's answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from keyword_spotter import save_keyword_spotter, spectrograms
from numpy.typing import NDArray
from safetensors.numpy import load_file

import numpy as np
from programs import ROOT, clew, example

Array = NDArray[Any]


@dataclass
class Call:
    #: By name, in the model's order, without the state.
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    #: Whether NAME_reset comes before this call.
    resets: bool = False


@dataclass
class Model:
    path: Path
    #: For `clew compile`.
    options: list[str]
    calls: list[Call]
    rtol: float = 1e-4
    atol: float = 1e-6

    def check(self, results: list[dict[str, Array]]) -> None:
        """Takes each call's outputs."""
        for number, (call, outputs) in enumerate(zip(self.calls, results, strict=True)):
            for name, expected in call.outputs.items():
                actual, where = outputs[name], f"{name} of call {number}"
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
                np.testing.assert_allclose(
                    actual.astype(float), expected.astype(float), self.rtol, self.atol, err_msg=where
                )


def reference(path: Path) -> Any:
    """Without rewrites, as the integer kernels that they choose saturate on some processors."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    # It warns of each input that has a default.
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options)


def observe(path: Path, *feeds: dict[str, Array]) -> list[Call]:
    session = reference(path)
    names = [output.name for output in session.get_outputs()]
    return [Call(inputs, dict(zip(names, session.run(None, inputs), strict=True))) for inputs in feeds]


def digits() -> Array:
    return load_file(ROOT / "examples/mnist/digits.safetensors")["images"]


def maze(folder: Path) -> Model:
    """Its memory has no limit, as the length of the path depends on the data."""
    path = folder / "maze.onnx"
    example("maze", "--save", path)
    grid = np.array([list(row) for row in (ROOT / "examples/maze/maze.txt").read_bytes().splitlines()], np.uint8)
    return Model(path, [], observe(path, {"maze": grid}, {"maze": grid.T.copy()}), rtol=0, atol=0)


def lenet(folder: Path) -> Model:
    """All probabilities but one are tiny, so an absolute tolerance would check only the winner."""
    path = folder / "lenet.onnx"
    example("mnist", "--save", path)
    return Model(
        path, ["--pin", "count=1"], observe(path, *({"images": image[None]} for image in digits()[:3])), atol=0
    )


def int8(folder: Path) -> Model:
    exact, path = lenet(folder), folder / "int8.onnx"
    np.save(folder / "digits.npy", digits())
    clew("quantize", exact.path, "--int8", "--min-size", 1, "-o", path, f"images={folder / 'digits.npy'}")
    return Model(path, exact.options, observe(path, *(call.inputs for call in exact.calls)), atol=0)


def keywords(folder: Path) -> Model:
    """Sums in floats and in integers may round to neighbouring codes."""
    path = folder / "keywords.onnx"
    step = save_keyword_spotter(path)
    return Model(path, [], observe(path, *({"x": x} for x in spectrograms(3))), rtol=0, atol=1.01 * step)


def first_state(graph: onnx.GraphProto) -> dict[str, Array]:
    """Each input named state.*: its default, or zeros."""
    defaults = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    types = {port.name: port.type.tensor_type for port in graph.input if port.name.startswith("state.")}
    return {
        name: defaults[name]
        if name in defaults
        else np.zeros([size.dim_value for size in kind.shape.dim], onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type))
        for name, kind in types.items()
    }


def amp(folder: Path, sizes: Sequence[int] = (64, 1, 512, 37, 200, 3, 64, 129)) -> Model:
    """The seventh block follows a reset."""
    path = folder / "amp.onnx"
    example("amp", "--save", path)
    session = reference(path)
    names = [output.name for output in session.get_outputs()]
    state = first = first_state(onnx.load(path).graph)
    random, calls = np.random.default_rng(0), []
    for number, size in enumerate(sizes):
        resets = number == 6
        x = random.uniform(-1, 1, size).astype(np.float32)
        outputs = dict(zip(names, session.run(None, {"x": x, **(first if resets else state)}), strict=True))
        calls.append(Call({"x": x}, {"y": outputs.pop("y")}, resets))
        state = {name.replace("next.", "state.", 1): value for name, value in outputs.items()}
    return Model(path, ["--state", "next.*=state.*", "--max", f"n={max(sizes)}"], calls, atol=1e-5)


MODELS: dict[str, Callable[[Path], Model]] = {each.__name__: each for each in (maze, lenet, int8, keywords, amp)}
