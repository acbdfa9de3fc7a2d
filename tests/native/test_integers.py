"""Quantized layers are exact with each processor's instructions, and are computed as integers."""

from pathlib import Path

import pytest

import integer_layers
import numpy as np
from case_writer import Case
from programs import clew, faults

HAS_AVX2 = " avx2 " in Path("/proc/cpuinfo").read_text()
PROCESSORS = [None, "x86-64", *(["x86-64-v3"] if HAS_AVX2 else [])]


@pytest.fixture(params=PROCESSORS)
def processor(request, monkeypatch):
    if request.param:
        monkeypatch.setenv("CLEW_CPU", request.param)


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layers")
    return [case.write(folder) for case in integer_layers.cases()]


@pytest.mark.usefixtures("processor")
def test_layers_are_exact(layers):
    assert faults("--no-fallback", *layers) == {}


@pytest.mark.usefixtures("processor")
def test_weights_that_are_cast_from_floats(tmp_path):
    x, w = np.full((8, 64), 255), np.resize(np.float32([0, 2, 3]), (64, 32))
    graph = "(uint8[8,64] x) => (int32[8,32] y) { q = Cast <to = 2> (w)  y = MatMulInteger(x, q) }"
    assert faults("--no-fallback", Case("cast", graph, [x], [x @ w], rtol=0, weights={"w": w}).write(tmp_path)) == {}


def test_every_layer_multiplies_by_dots(layers):
    for folder in layers[: 2 * len(integer_layers.WINDOWS)]:
        assert "by dots" in clew("explain", folder / "model.onnx").stdout, folder


@pytest.mark.usefixtures("processor")
@pytest.mark.parametrize("kind", ["uint8", "int8"])
def test_a_function_of_a_byte_is_looked_up_with_the_same_result(tmp_path, kind):
    def swish(size):
        return f"""({kind}[{size}] x) => ({kind}[{size}] y)
            <float s = {{0.05}}, float t = {{0.004}}, {kind} z = {{100}}> {{
            a = DequantizeLinear(x, s, z)  b = Sigmoid(a)  c = QuantizeLinear(b, t, z)  d = DequantizeLinear(c, t, z)
            e = Mul(a, d)  y = QuantizeLinear(e, s, z) }}"""

    x = np.arange(1000).astype(kind)
    a = (x.astype(np.float32) - 100) * np.float32(0.05)
    low, high = np.iinfo(kind).min - 100, np.iinfo(kind).max - 100
    gate = np.clip(np.rint(1 / (1 + np.exp(-a)) / np.float32(0.004)), low, high) * np.float32(0.004)
    y = np.clip(np.rint(a * gate / np.float32(0.05)), low, high) + 100
    large, small = (Case(f"swish{n}", swish(n), [x[:n]], [y[:n]], rtol=0, atol=0).write(tmp_path) for n in (1000, 200))
    assert faults("--no-fallback", large, small) == {}
    assert "tabulate functions of bytes: no change" in clew("explain", "--passes", small / "model.onnx").stdout
    assert "tabulate functions of bytes: no change" not in clew("explain", "--passes", large / "model.onnx").stdout
