"""Small models whose operators lean on the processor, or on the libraries of the compiler and of C."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
from portable_models import Array, Call, Model, observe

import integer_layers
import numpy as np
from case_writer import Case
from programs import clew

# Vectors of any width leave a remainder.
SIZE = 67
REALS = np.random.default_rng(0).uniform(-9, 9, SIZE)
TIES = np.arange(-(SIZE // 2), SIZE // 2 + 1) / 4
LARGE = np.random.default_rng(1).integers(-(2**50), 2**50, SIZE)
ROUNDINGS = "a = Round(x)  b = Floor(x)  c = Ceil(x)"


def save(folder: Path, graph: str) -> Path:
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}'), folder / "model.onnx")
    return folder / "model.onnx"


def elementwise(x: Array, results: dict[str, str], body: str, rtol: float, folder: Path) -> Model:
    """`results` gives the type of each output. The size is left open, so that no loop is unrolled away."""
    kind = onnx.TensorProto.DataType.Name(onnx.helper.np_dtype_to_tensor_dtype(x.dtype)).lower()
    outputs = ", ".join(f"{each}[n] {name}" for name, each in results.items())
    path = save(folder, f"({kind}[n] x) => ({outputs}) {{ {body} }}")
    return Model(path, ["--max", f"n={SIZE}"], observe(path, {"x": x}, {"x": x[:3]}), rtol, atol=rtol / 10)


def seeded_random(folder: Path) -> Model:
    """A seed gives the same numbers on every platform as on this one."""
    body = "a = RandomUniformLike <seed = 1.0> (x)  b = RandomNormalLike <seed = 2.0> (x)"
    path = save(folder, f"(float[{SIZE}] x) => (float[{SIZE}] a, float[{SIZE}] b) {{ {body} }}")
    x = REALS.astype(np.float32)
    np.save(folder / "x.npy", x)
    clew("run", path, f"x={folder / 'x.npy'}", "--no-fallback", "--out", folder)
    drawn = {name: np.load(folder / f"{name}.npy") for name in "ab"}
    return Model(path, [], [Call({"x": x}, drawn)], rtol=1e-5)


def integer_layer(case: Case, folder: Path) -> Model:
    model, (x,), (y,) = case.model(), case.inputs, case.outputs
    onnx.save(model, folder / "model.onnx")
    first, result = model.graph.input[0].type.tensor_type.shape.dim[0], model.graph.output[0].type.tensor_type
    call = Call({"x": x}, {"y": y.astype(onnx.helper.tensor_dtype_to_np_dtype(result.elem_type))})
    return Model(folder / "model.onnx", ["--max", f"n={len(x)}"] if first.dim_param else [], [call], rtol=0, atol=0)


def alike(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names, kind)


#: The input, the type of each output, the nodes, and the relative tolerance.
ELEMENTWISE: dict[str, tuple[Array, dict[str, str], str, float]] = {
    "float16_casts": (
        np.concatenate([REALS[8:], [0, 6e-8, 3e-8, 65504, 65520, 2049, 2051, np.nan]]).astype(np.float32),
        {"a": "float16", "b": "float"},
        "a = Cast <to = 10> (x)  b = Cast <to = 1> (a)",
        0,
    ),
    "float16_arithmetic": (
        REALS.astype(np.float16),
        alike("float16", "abc"),
        "a = Mul(x, x)  b = Tanh(x)  c = Sigmoid(x)",
        1e-3,
    ),
    "float16_and_double": (
        REALS,
        {"a": "float16", "b": "double"},
        "a = Cast <to = 10> (x)  b = Cast <to = 11> (a)",
        0,
    ),
    "rounding": (
        TIES.astype(np.float32),
        alike("float", "abc") | {"d": "int32", "e": "int64"},
        ROUNDINGS + "  d = Cast <to = 6> (x)  e = Cast <to = 7> (x)",
        0,
    ),
    "rounding_of_doubles": (TIES, alike("double", "abc"), ROUNDINGS, 0),
    "trigonometry": (
        (REALS**5).astype(np.float32),
        alike("float", "abcd"),
        "a = Sin(x)  b = Cos(x)  c = Tan(x)  d = Atan(x)",
        1e-5,
    ),
    "powers": (
        REALS.astype(np.float32),
        alike("float", "abcdef"),
        "m = Abs(x)  a = Pow(m, x)  b = Exp(x)  c = Log(m)  d = Sqrt(m)  e = Erf(x)  f = Mod <fmod = 1> (x, d)",
        1e-5,
    ),
    "doubles": (
        REALS,
        alike("double", "abcdef"),
        "m = Abs(x)  a = Pow(m, x)  b = Exp(x)  c = Log(m)  d = Sqrt(m)  e = Sin(x)  f = Tanh(x)",
        1e-12,
    ),
    "wide_integers": (
        LARGE,
        alike("int64", "abc") | {"d": "float", "e": "double"},
        """k = Constant <value_int = 70001> ()  a = Div(x, k)  b = Mod(x, a)  c = Mul(a, k)
        d = Cast <to = 1> (x)  e = Cast <to = 11> (x)""",
        0,
    ),
}

OPERATORS: dict[str, Callable[[Path], Model]] = {
    **{name: partial(elementwise, *row) for name, row in ELEMENTWISE.items()},
    "seeded_random": seeded_random,
}

# Each layer comes as sums and as QDQ. This sample meets every form, every shape, both kinds, and open sizes.
ALL_LAYERS = list(integer_layers.cases())
SAMPLE = [ALL_LAYERS[2 * layer + layer // 2 % 2] for layer in range(0, len(ALL_LAYERS) // 2, 3)]
LAYERS: dict[str, Callable[[Path], Model]] = {case.name: partial(integer_layer, case) for case in SAMPLE}


def unseeded_random(folder: Path) -> Model:
    """Its outputs give only the type: `assert_is_uniform` judges them."""
    path = save(folder, "(float[1] x) => (float[2000] y) { u = RandomUniform <shape = [2000]> ()  y = Mul(u, x) }")
    return Model(path, [], 2 * [Call({"x": np.ones(1, np.float32)}, {"y": np.zeros(2000, np.float32)})])


def assert_is_uniform(results: list[dict[str, Array]]) -> None:
    first, second = (each["y"] for each in results)
    assert (first != second).mean() > 0.99
    for drawn in first, second:
        assert np.abs(np.sort(drawn) - np.linspace(0, 1, len(drawn))).max() < 0.08


def large_frame(folder: Path) -> Model:
    """The descriptions of so many inputs take more than two pages of stack."""
    inputs = {f"x{i}": np.array([[[i, 1]]], np.float32) for i in range(600)}
    ports = ", ".join(f"float[1,1,2] {name}" for name in inputs)
    path = save(folder, f"({ports}) => (float[1,1,2] y) {{ y = Sum({', '.join(inputs)}) }}")
    return Model(path, [], observe(path, inputs), rtol=0, atol=0)
