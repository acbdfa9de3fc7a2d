"""`clew quantize --int8`, judged by ONNX Runtime."""

import onnx
import pytest

import numpy as np
from programs import clew
from quantizing import on_ort, operators_in_ort, save

PRODUCT = "(float[batch,64] x) => (float[batch,64] y) { y = MatMul(x, w) }"


def normal(*shape):
    """Its tails are cut, so that samples show its whole range."""
    return np.random.default_rng(shape).normal(size=shape).clip(-3, 3).astype(np.float32)


def error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def quantize(path, *samples, status=0):
    """In place. Gives what was printed."""
    files = [path.with_name(f"{number}.npy") for number in range(len(samples))]
    for file, sample in zip(files, samples, strict=True):
        np.save(file, sample)
    result = clew("quantize", path, "--int8", "-o", path, *(f"x={file}" for file in files), status=status)
    return result.stdout + result.stderr


def error_after_quantizing(path, samples, x):
    [exact] = on_ort(path, {"x": x})
    printed = quantize(path, *samples)
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} == {""}
    np.save(path.with_name("x.npy"), x)
    clew("run", path, f"x={path.with_name('x.npy')}", "--no-fallback", "--out", path.parent)
    return max(error(y, exact) for y in (*on_ort(path, {"x": x}), np.load(path.with_name("y.npy")))), printed


def test_a_residual_network_stays_bytes_between_its_layers(tmp_path):
    text = """(float[1,3,12,12] x) => (float[1,300] y) {
      a = Conv<pads = [1, 1, 1, 1]>(x, w, b)  r = Relu(a)  p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
      d = Conv<pads = [1, 1, 1, 1], group = 16>(p, depthwise)  e = Relu(d)  f = Conv(e, mix, b)
      s = Add(f, p)  t = Relu(s)  g = GlobalAveragePool(t)  v = Flatten(g)  y = Gemm<transB = 1>(v, head, c)
    }"""
    weights = {"depthwise": normal(16, 1, 3, 3), "mix": normal(16, 16, 1, 1) / 4, "head": normal(300, 16)}
    path = save(tmp_path / "model.onnx", text, normal(16, 3, 3, 3), b=normal(16), c=normal(300), **weights)
    # The file holds twenty batches of the size that the model takes.
    worst, printed = error_after_quantizing(path, [normal(20, 3, 12, 12)], normal(1, 3, 12, 12))
    assert worst < 0.03
    assert "Converted 4 layers to int8\n" in printed
    fused = operators_in_ort(path)
    assert (fused["QLinearConv"], fused["QLinearAdd"], fused["QGemm"], fused["DequantizeLinear"]) == (3, 1, 1, 0)
    codes = [onnx.numpy_helper.to_array(each) for each in onnx.load(path).graph.initializer]
    assert max(abs(each.astype(int)).max() for each in codes if each.dtype == np.int8) == 64


@pytest.mark.parametrize(
    "body",
    [
        "y = MatMul(x, w)",
        "t = Transpose(w)  y = MatMul(x, t)",
        "y = Gemm<alpha = 0.5, beta = 3.0>(x, w, b)",
        "t = Transpose(w)  y = Gemm<transB = 1>(x, t, b)",
        "h = MatMul(x, w)  y = MatMul(h, w)",
    ],
)
def test_each_form_of_product(tmp_path, body):
    text = f"(float[batch,64] x) => (float[batch,64] y) {{ {body} }}"
    path = save(tmp_path / "model.onnx", text, normal(64, 64), b=normal(64))
    worst, printed = error_after_quantizing(path, [normal(100, 64)], normal(5, 64))
    assert 0.001 < worst < 0.03
    assert "stay float" not in printed


def test_an_outlying_channel_does_not_drown_the_others(tmp_path):
    sizes = np.array([400] + [1] * 63, np.float32)
    path = save(tmp_path / "model.onnx", PRODUCT, normal(64, 64) / sizes[:, None])
    assert error_after_quantizing(path, [normal(100, 64) * sizes], normal(5, 64) * sizes)[0] < 0.2


def test_errors_of_the_weights_cancel_along_the_mean(tmp_path):
    path = save(tmp_path / "model.onnx", PRODUCT, normal(64, 64))
    assert error_after_quantizing(path, [np.ones((100, 64), np.float32)], np.ones((1, 64), np.float32))[0] < 0.006


def test_a_layer_that_would_lose_too_much_stays_float(tmp_path):
    # The second product's input spans e^-20 to e^20, and the logarithm shows the loss of the small values.
    text = """(float[batch,64] x) => (float[batch,64] y) {
      h = MatMul(x, w)  e = Exp(h)  m = MatMul(e, ones)  y = Log(m)
    }"""
    path = save(tmp_path / "model.onnx", text, normal(64, 64) / 2, ones=np.eye(64, dtype=np.float32))
    worst, printed = error_after_quantizing(path, [normal(100, 64)], normal(5, 64))
    assert worst < 0.03
    assert "Converted 1 layer to int8; 1 would lose too much" in printed


def test_a_bias_far_above_the_weights_and_an_empty_filter_survive(tmp_path):
    weights = normal(64, 64) * 1e-9
    weights[:, 0] = 0
    path = save(tmp_path / "model.onnx", PRODUCT.replace("MatMul(x, w)", "Gemm(x, w, b)"), weights, b=normal(64) * 1e3)
    assert error_after_quantizing(path, [normal(100, 64)], normal(5, 64))[0] < 1e-5


def test_every_file_of_samples_counts(tmp_path):
    path = save(tmp_path / "model.onnx", PRODUCT, normal(64, 64))
    assert (
        error_after_quantizing(path, [normal(9, 64), normal(50, 64) * 50, normal(3, 64)], normal(5, 64) * 50)[0] < 0.03
    )


def test_samples_that_show_nothing_convert_nothing(tmp_path):
    path = save(tmp_path / "model.onnx", PRODUCT, normal(64, 64))
    assert "Converted nothing" in quantize(path, np.full((1, 64), np.nan, np.float32))
    assert "Converted nothing" in quantize(path, np.zeros((0, 64), np.float32))
    assert "float[1,63]" in quantize(path, normal(1, 63), status=1)
    assert "--int8 requires INPUT" in quantize(path, status=2)
    assert "excludes" in clew("quantize", path, "--int8", "--bits", 4, "x=x.npy", "-o", path, status=2).stderr


def test_a_scaled_product_with_a_bias_is_right_on_onnxruntime(tmp_path):
    text = "(float[batch,64] x) => (float[batch,64] y) { a = Gemm <alpha = 0.5> (x, w, c)  y = MatMul(a, v) }"
    path = save(tmp_path / "model.onnx", text, normal(64, 64), c=8 * normal(64), v=normal(64, 64).T)
    assert error_after_quantizing(path, [normal(256, 64)], normal(8, 64))[0] < 0.05
