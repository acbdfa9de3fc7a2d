import re

import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import numpy as np
from programs import clew
from quantizing import on_ort, operators_in_ort, save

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


@pytest.mark.parametrize(
    ("bits", "options"), [(3, ["--no-zero-points"]), (4, []), (4, ["--standard"]), (8, ["--zero-points"])]
)
def test_the_report_is_true_of_the_file(model, tmp_path, bits, options):
    out, sample = tmp_path / "small.onnx", f"x={tmp_path / 'x.npy'}"
    printed = clew("quantize", model, sample, "--bits", bits, "--block", 64, "-o", out, *options).stdout
    size = WEIGHTS.size * bits // 8 + WEIGHTS.size // 64 * (32 + bits * ("--no-zero-points" not in options)) // 8
    assert f"Converted 1 matrix to {bits} bits, in blocks of 64\nWeights: 131072 bytes before" in printed
    # Standard operators add a few sizes and axes.
    assert size <= int(re.search(r"(\d+) after", printed)[1]) <= size + 64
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


@pytest.mark.parametrize("standard", [[], ["--standard"]])
@pytest.mark.parametrize("bits", range(2, 9))
def test_onnxruntime_unpacks_nothing_in_a_call(model, tmp_path, bits, standard):
    clew("quantize", model, "--bits", bits, "-o", model, *standard)
    assert model.stat().st_size < WEIGHTS.size * (bits + 1.25) / 8 + 4096
    # Its only fast kernel that keeps activations as they are is for 4 bits.
    assert operators_in_ort(model) == {"MatMulNBits" if bits == 4 else "MatMul": 1}
    assert "MatMulNBits" in clew("explain", model).stdout
    if standard:
        assert {node.domain for node in onnx.load(model).graph.node} == {""}


def test_eight_bits_are_one_node_if_activations_may_be_rounded(model):
    clew("quantize", model, "--bits", 8, "--round-activations", "-o", model)
    assert operators_in_ort(model) == {"MatMulNBits": 1}


@pytest.mark.parametrize("options", [[], ["--standard"], ["--bits", 5]])
@pytest.mark.parametrize("head", ["y = Identity(e)", "t = Transpose(w)  y = MatMul(e, t)", "y = MatMul(e, copy)"])
def test_a_table_is_converted_and_stored_once(tmp_path, head, options):
    path = save(
        tmp_path / "model.onnx",
        f"(int64[n] ids) => (float[n,?] y) {{ e = Gather(w, ids)  {head} }}",
        WEIGHTS,
        copy=WEIGHTS.T,
    )
    feeds = {"ids": np.array([0, -1, 77])}
    np.save(tmp_path / "ids.npy", feeds["ids"])
    [exact] = on_ort(path, feeds)
    clew("quantize", path, "-o", path, *options)
    assert path.stat().st_size < WEIGHTS.size
    [y] = on_ort(path, feeds)
    assert np.linalg.norm(y - exact) < 0.12 * np.linalg.norm(exact)
    clew("run", path, f"ids={tmp_path / 'ids.npy'}", "--no-fallback", "--out", tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), y, atol=1e-3)


def test_onnxruntime_finds_the_zero_points_of_a_product_in_a_branch(tmp_path):
    text = """(bool c, float[2,256] x) => (float[2,?] y) { y = If(c) <
      then_branch = a () => (float[2,?] p) { p = MatMul(x, w) },
      else_branch = b () => (float[2,?] q) { q = Neg(x) }> }"""
    weights = np.tile(WEIGHTS, 16) + 1
    path = save(tmp_path / "model.onnx", text, weights)
    assert "Converted 1" in clew("quantize", path, "--round-activations", "-o", path).stdout
    [y] = on_ort(path, {"c": np.array(True), "x": X})
    assert np.linalg.norm(y - X @ weights) < 0.12 * np.linalg.norm(X @ weights)


def test_a_minor_table_keeps_eight_bits(tmp_path):
    text = "(int64[n] ids, float[n,256] x) => (float[n,32] e, float[n,128] y) { e = Gather(t, ids)  y = MatMul(x, w) }"
    path = save(tmp_path / "model.onnx", text, WEIGHTS, t=WEIGHTS[:64, :32])
    assert "Converted 2 matrices" in clew("quantize", path, "--min-size", 1000, "-o", path).stdout
    np.testing.assert_allclose(on_ort(path, {"ids": np.arange(2), "x": X})[0], WEIGHTS[:2, :32], atol=0.02)


def test_a_table_of_ids_stays_exact(tmp_path):
    text = "(int64[n] ids, float[n,256] x) => (float[n,128] e, float[n,128] y) { e = Gather(t, ids)  y = MatMul(x, w) }"
    table = np.round(1000 * WEIGHTS)
    path = save(tmp_path / "model.onnx", text, WEIGHTS, t=table)
    assert "Converted 1 matrix" in clew("quantize", path, "--min-size", 1000, "-o", path).stdout
    np.testing.assert_array_equal(on_ort(path, {"ids": np.arange(2), "x": X})[0], table[:2])
