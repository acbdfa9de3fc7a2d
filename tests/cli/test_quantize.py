import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from programs import clew

RNG = np.random.default_rng(0)
WEIGHTS = RNG.normal(size=(256, 128)).astype(np.float32)
X = RNG.normal(size=(2, 256)).astype(np.float32)


@pytest.fixture
def model(tmp_path):
    ports = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, n]) for name, n in (("x", 256), ("y", 128))
    ]
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "layer", ports[:1], ports[1:], [numpy_helper.from_array(WEIGHTS, "w")])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", X)
    return tmp_path / "model.onnx"


@pytest.mark.parametrize(("bits", "options"), [(3, []), (4, []), (4, ["--standard"]), (8, ["--zero-points"])])
def test_the_report_is_true_of_the_file(model, tmp_path, bits, options):
    out, sample = tmp_path / "small.onnx", f"x={tmp_path / 'x.npy'}"
    printed = clew("quantize", model, sample, "--bits", bits, "--block", 64, "-o", out, *options).stdout
    size = WEIGHTS.size * bits // 8 + WEIGHTS.size // 64 * (5 if "--zero-points" in options else 4)
    assert f"Converted 1 matrix to {bits} bits, in blocks of 64\nWeights: 131072 bytes before, {size} after" in printed
    assert out.stat().st_size < size + 4096
    onnx.checker.check_model(out, full_check=True)

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    [y] = onnxruntime.InferenceSession(out, settings).run(None, {"x": X})
    error = np.linalg.norm(y - X @ WEIGHTS) / np.linalg.norm(X @ WEIGHTS)
    assert error < 2 / 2**bits
    assert float(re.search(r"Error of y: \S+ at most, (\S+)% of its norm", printed)[1]) == pytest.approx(
        100 * error, 0.01
    )

    clew("run", out, sample, "--no-fallback", "--out", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), y, atol=1e-3)


def test_small_matrices_stay(model, tmp_path):
    assert "Converted nothing" in clew("quantize", model, "--min-size", 40000, "-o", tmp_path / "same.onnx").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bits", 1], "2 to 8 bits, not 1"),
        (["--block", 48], "a power of two"),
        (["z=x.npy"], 'there is no input "z"'),
    ],
)
def test_a_mistake_writes_nothing(model, tmp_path, arguments, message):
    assert message in clew("quantize", model, "-o", tmp_path / "out.onnx", *arguments, status=1).stderr
    assert not (tmp_path / "out.onnx").exists()


def save(path, text, weights):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21], model_version: 7> g {text}')
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("options", [["--bits", 3], ["--standard"]])
def test_a_shared_matrix_is_stored_once(tmp_path, options):
    text = (
        "(float[2,128] x) => (float[2,128] y) { v = Identity(w)  a = MatMul(x, w)  b = MatMul(a, v)  y = MatMul(b, w) }"
    )
    path = save(tmp_path / "model.onnx", text, WEIGHTS[:128])
    clew("quantize", path, "-o", path, *options)
    assert path.stat().st_size < 16000
    assert onnx.load(path).model_version == 7


@pytest.mark.parametrize("bits", [2, 4])
def test_halves_stay_finite_and_run_on_onnxruntime(tmp_path, bits):
    text = "(float16[1,128] x) => (float16[1,64] y) { y = Gemm<alpha = 0.001>(x, w) }"
    path = save(tmp_path / "model.onnx", text, np.full((128, 64), 10, np.float16))
    assert "Converted 1" in clew("quantize", path, "--bits", bits, "-o", path).stdout
    [y] = onnxruntime.InferenceSession(path).run(None, {"x": np.full((1, 128), 100, np.float16)})
    np.testing.assert_allclose(y, 128, rtol=2e-3)


def test_no_matrix_grows(model, tmp_path):
    assert "Converted nothing" in clew("quantize", model, "--block", 4096, "-o", model).stdout
    text = "(float[2,256] x) => (float[2,128] y) { v = Cast<to = 1>(w)  y = MatMul(x, v) }"
    path = save(tmp_path / "halves.onnx", text, WEIGHTS.astype(np.float16))
    clew("quantize", path, "-o", path)
    assert path.stat().st_size < 2.1 * WEIGHTS.size
