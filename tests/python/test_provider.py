"""Clew as an execution provider inside ONNX Runtime."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import onnxruntime as ort
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import COUNT, RELEASE, RELU, model, run_script, with_provider

import numpy as np

RANDOM = np.random.default_rng(0)
W = RANDOM.normal(size=(64, 64)).astype(np.float32) / 8
X = RANDOM.normal(size=(3, 64)).astype(np.float32)
#: Makes a node that Clew leaves to ONNX Runtime, and that changes nothing but for rounding.
DETOUR = "{0}_text = Cast<to = 8>({0})\n {1} = Cast<to = 1>({0}_text)\n"


def nodes_run(source, feed, folder):
    """Checks the results against ONNX Runtime's own. Gives the operators that ran, with each of Clew's as "Clew"."""
    options = ort.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = with_provider(source, alone=False, options=options)
    for ours, theirs in zip(session.run(None, feed), ort.InferenceSession(source).run(None, feed), strict=True):
        assert (
            ours == theirs
            if isinstance(ours, list) and isinstance(ours[0], dict)
            else np.allclose(ours, theirs, atol=1e-5)
        )
    events = [
        event["args"] for event in json.loads(Path(session.end_profiling()).read_text()) if event["cat"] == "Node"
    ]
    return sorted(
        "Clew" if "Clew" in event["provider"] else event["op_name"] for event in events if "provider" in event
    )


def test_a_loop_is_claimed_whole(tmp_path):
    assert nodes_run(model(COUNT), {"trips": np.array(1000)}, tmp_path) == ["Clew"]


def test_bodies_read_outer_values_and_weights(tmp_path):
    graph = """g (float[n,64] x, bool which) => (float[n,64] y) {
      h = Tanh(x)
      y = If(which) <then_branch = a () => (float[n,64] p) { p = MatMul(h, w) },
                     else_branch = b () => (float[n,64] q) <float half = {0.5}> { q = Mul(x, half) }>
    }"""
    for which in (True, False):
        assert nodes_run(model(graph, w=W), {"x": X, "which": np.array(which)}, tmp_path) == ["Clew"]


def test_the_rest_is_left_to_onnxruntime(tmp_path):
    graph = f"""g (float[n,64] x) => (float[n,64] y, float[n,64] h) {{
      h = MatMul(x, w)
      {DETOUR.format("h", "same")}
      s = Add(same, h)
      y = MatMul(s, w)
    }}"""
    assert nodes_run(model(graph, w=W), {"x": X}, tmp_path) == ["Cast", "Cast", "Clew", "Clew"]


def test_weights_are_dequantized_in_the_group_that_reads_them(tmp_path):
    graph = f"""g (float[n,64] x) => (float[n,64] y) <float scale = {{0.01}}> {{
      w = DequantizeLinear(codes, scale)
      {DETOUR.format("x", "same")}
      y = Add(same, w)
    }}"""
    source = model(graph, codes=np.arange(64, dtype=np.int8))
    assert nodes_run(source, {"x": X}, tmp_path) == ["Cast", "Cast", "Clew"]


def test_a_value_that_only_bodies_read_needs_a_new_release(tmp_path):
    graph = """g (float[n,64] x, bool which) => (float[n,64] y) {
      y = If(which) <then_branch = a () => (float[n,64] p) { p = Exp(x) },
                     else_branch = b () => (float[n,64] q) { q = Neg(x) }>
    }"""
    expected = ["Exp", "If"] if RELEASE < 27 else ["Clew"]
    assert nodes_run(model(graph), {"x": X, "which": np.array(True)}, tmp_path) == expected


@pytest.mark.parametrize("which", [True, False])
def test_bodies_are_claimed_in_parts_around_an_unknown_operator(tmp_path, which):
    graph = """g (float[64,64] x, bool which) => (float[64,64] y) {
      h = Exp(x)
      y = If(which) <then_branch = a () => (float[64,64] p) { m = Mul(h, diagonal)\n p = com.microsoft.Inverse(m) },
                     else_branch = b () => (float[64,64] q) { q = MatMul(h, diagonal) }>
    }"""
    inner = "Clew" if RELEASE >= 25 else "Mul" if which else "MatMul"
    source, feed = model(graph, diagonal=np.eye(64, dtype=np.float32)), {"x": W, "which": np.array(which)}
    assert nodes_run(source, feed, tmp_path) == sorted(["Clew", "If", inner] + ["Inverse"] * which)


def test_a_function_that_onnxruntime_inlines_late_is_no_obstacle(tmp_path):
    graph = """g (float[n,64] x, string[1] like) => (float[n,64] y) {
      h = Exp(x)
      text = CastLike(h, like)
      same = CastLike(text, x)
      y = Neg(same)
    }"""
    assert "Clew" in nodes_run(model(graph), {"x": X, "like": np.array(["a"])}, tmp_path)


def test_sequences_go_in_and_maps_are_made_outside(tmp_path):
    graph = """g (float[n,64] x, seq(float[]) more) => (seq(map(int64, float)) y)
        <int64[1] two = {2}, int64[1] one = {1}> {
      all = SequenceInsert(more, x)
      joined = ConcatFromSequence<axis = 0>(all)
      zero = Sub(one, one)
      scores = Slice(joined, zero, two, one)
      y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(scores)
    }"""
    assert nodes_run(model(graph), {"x": X, "more": [-X]}, tmp_path) == ["Clew", "ZipMap"]


@pytest.mark.parametrize("rows", [0, 3])
def test_a_sequence_comes_back(rows):
    graph = """g (float[n,64] x) => (seq(float[64]) rows, float count) {
      rows = SplitToSequence<keepdims = 0>(x)
      length = SequenceLength(rows)
      count = Cast<to = 1>(length)
    }"""
    session, x = with_provider(model(graph)), X[:rows].copy()
    first, _ = session.run(None, {"x": x}), session.run(None, {"x": -x})
    assert [np.reshape(first[0], (rows, 64)).tolist(), first[1]] == [x.tolist(), rows]


def test_strings_pass_both_ways():
    graph = """g (string[n] x) => (string[n] y) {
      i = ai.onnx.ml.LabelEncoder<keys_strings = ["", "b"], values_int64s = [1, 2]>(x)
      y = ai.onnx.ml.LabelEncoder<keys_int64s = [1, 2], values_strings = ["none", ""], default_string = "other">(i)
    }"""
    assert with_provider(model(graph)).run(None, {"x": np.array(["b", "", "c"])})[0].tolist() == ["", "none", "other"]


def test_a_stale_inner_shape_does_not_matter(tmp_path):
    graph = f"""g (float[n,64] x) => (float[?,?] y) <float[1,64] same> {{
      {DETOUR.format("x", "same")}
      y = MatMul(same, w)
    }}"""
    assert nodes_run(model(graph, w=W), {"x": X}, tmp_path) == ["Cast", "Cast", "Clew"]


def test_weights_outlive_their_file_and_may_be_overridden(tmp_path):
    graph = "g (float[n,64] x, float b = {1}) => (float[n,64] y) { p = MatMul(x, w)\n y = Add(p, b) }"
    onnx.save(onnx.load_from_string(model(graph, w=W)), tmp_path / "m.onnx", save_as_external_data=True, location="w")
    session = with_provider(tmp_path / "m.onnx")
    (tmp_path / "w").write_bytes(b"")
    assert_allclose(session.run(None, {"x": X})[0], X @ W + 1, atol=1e-5)
    assert_allclose(session.run(None, {"x": X, "b": np.array(2, np.float32)})[0], X @ W + 2, atol=1e-5)


def test_an_output_may_be_bound_to_an_input():
    session = with_provider(model("g (float[n,n] x) => (float[n,n] y) { y = Transpose(x) }"))
    x = W.copy()
    binding = session.io_binding()
    for bind, name in ((binding.bind_input, "x"), (binding.bind_output, "y")):
        bind(name, "cpu", 0, np.float32, x.shape, x.ctypes.data)
    session.run_with_iobinding(binding)
    assert_array_equal(x, W.T)


def test_errors_and_options_reach_the_caller():
    gather = with_provider(model("g (float[n] x, int64 i) => (float y) { y = Gather(x, i) }"))
    with pytest.raises(Exception, match=r"Gather.* 99"):
        gather.run(None, {"x": X[0], "i": np.array(99)})
    root = with_provider(model("g (float[n] x) => (float[n] y) { y = Sqrt(x) }"), stop_at_nan="1")
    with pytest.raises(Exception, match="NaN"):
        root.run(None, {"x": X[0]})
    with pytest.raises(Exception, match="no option 'speed'"):
        with_provider(model(RELU), speed="11")


def test_threads_share_a_session():
    session = with_provider(model("g (float[n,64] x) => (float[n,64] y) { p = MatMul(x, w)\n y = Softmax(p) }", w=W))
    inputs = [np.random.default_rng(rows).normal(size=(rows * 10, 64)).astype(np.float32) for rows in range(100)]
    expected = [session.run(None, {"x": x})[0] for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda x: session.run(None, {"x": x})[0], inputs * 5)
    assert all(map(np.array_equal, results, expected * 5))


def test_calls_use_the_threads_of_onnxruntime():
    """The first session only fills the cache, as compiling has threads of its own."""
    script = """
        import os, numpy as np
        from small_models import model, with_provider
        session = with_provider(model("g (float[n] x) => (float[n] y) { y = Tanh(x) }"))
        before = len(os.listdir("/proc/self/task"))
        session.run(None, {"x": np.ones(1 << 22, np.float32)})
        print(len(os.listdir("/proc/self/task")) - before)
    """
    run_script(script)
    result = run_script(script)
    assert (result.stdout, result.returncode) == ("0\n", 0), result.stderr
