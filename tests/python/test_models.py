"""Streams, derivatives, quantizing, libraries and pictures."""

import ast
import copy
import ctypes
import re
import subprocess
import threading
from pathlib import Path
from xml.etree import ElementTree

import onnxruntime as ort
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import COUNT, RELU, model, run_script

import clew
import numpy as np
from programs import ROOT

RANDOM = np.random.default_rng(0)
W = RANDOM.normal(size=(128, 64)).astype(np.float32) / 10
X = RANDOM.normal(size=(5, 128)).astype(np.float32)
LAYER = model("g (float[n,128] x) => (float[n,64] y) { p = MatMul(x, w)\n y = Tanh(p) }", w=W)
CACHE = model("""g (float[1] x, float[n] past_k) => (float[1] total, float[m] present_k) {
  present_k = Concat<axis = 0>(past_k, x)
  total = ReduceSum(present_k)
}""")


def run(source, **feed):
    session = clew.InferenceSession(source)
    return dict(zip([port.name for port in session.get_outputs()], session.run(None, feed), strict=True))


def test_a_stream_keeps_its_state():
    first = np.array([10], np.float32)
    stream = clew.Stream(CACHE, {"present_*": "past_*"}, {"past_*": first}, threads=1)
    first[0] = 0
    assert [port.name for port in stream.get_inputs() + stream.get_outputs()] == ["x", "total"]
    assert [stream.run(None, {"x": [x]})[0][0] for x in (1, 2)] == [11, 13]
    other = copy.copy(stream)
    with pytest.raises(clew.InvalidArgument):
        stream.run(None, {"x": [1, 2]})
    assert stream.get_state()["past_k"].tolist() == [10, 1, 2]
    stream.set_state({"past_k": [5, 5]})
    assert [each.run(["total"], {"x": [1]})[0][0] for each in (stream, other)] == [11, 14]
    stream.reset()
    assert stream.get_state()["past_k"].tolist() == [10]


def test_a_stream_refuses_names_that_are_not_its_state():
    with pytest.raises(clew.InvalidArgument, match="'past' has an initial value, but no feedback"):
        clew.Stream(CACHE, {"present_k": "past_k"}, {"past": [1]})
    with pytest.raises(clew.InvalidArgument, match="no state 'x'"):
        clew.Stream(CACHE, {"present_k": "past_k"}, {"past_k": []}).set_state({"x": [1]})


def test_a_stream_is_for_one_thread_at_a_time():
    stream, options, errors = clew.Stream(model(COUNT), {}), clew.RunOptions(), []

    def call():
        try:
            stream.run(None, {"trips": 1 << 60}, options)
        except clew.Error as error:
            errors.append(str(error))
            options.terminate = True

    threads = [threading.Thread(target=call) for _ in range(2)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert errors == ["another thread is using this stream; give each thread a copy", "the call was cancelled"]


def test_gradients_are_right_and_run_on_onnxruntime():
    seed = RANDOM.normal(size=(5, 64)).astype(np.float32)
    inner = seed * (1 - np.tanh(X @ W) ** 2)
    gradient = clew.grad(LAYER, ["x", "w"])
    for session in (clew.InferenceSession(gradient), ort.InferenceSession(gradient.to_bytes())):
        by_x, by_w = session.run(["adj_x", "adj_w"], {"x": X, "adj_y": seed})
        assert_allclose(by_x, inner @ W.T, atol=1e-5)
        assert_allclose(by_w, X.T @ inner, atol=1e-5)


def test_jacobians_have_a_block_for_each_pair():
    graph = (
        "g (double[n] a, double b) => (double[n] y, double s) { y = Mul(a, b)\n s = ReduceSumSquare<keepdims = 0>(a) }"
    )
    results = run(clew.jacobian(model(graph), ["a", "b"], ["y", "s"]), a=[1, 2], b=3)
    assert {name: value.tolist() for name, value in results.items()} == {
        "y": [3, 6],
        "s": 5,
        "dy/da": [[3, 0], [0, 3]],
        "dy/db": [1, 2],
        "ds/da": [2, 4],
        "ds/db": 0,
    }
    with pytest.raises(clew.Error, match="which output"):
        clew.jacobian(model(graph), "a")


@pytest.mark.parametrize(
    ("convert", "shrinks", "most_error"),
    [
        (lambda: clew.quantize(LAYER, samples=[{"x": X}]), 6, 0.1),
        (lambda: clew.quantize_int8(LAYER, [{"x": X}]), 3, 0.03),
    ],
    ids=["4 bits", "int8"],
)
def test_quantizing_reports_its_error(convert, shrinks, most_error):
    result, exact = convert(), np.tanh(X @ W)
    error = np.linalg.norm(run(result.model, x=X)["y"] - exact) / np.linalg.norm(exact)
    assert result.matrices == 1
    assert result.bytes_after < result.bytes_before / shrinks
    assert 0 < error < most_error
    assert result.errors[0].relative == pytest.approx(error, rel=1e-3)


def test_a_library_links_into_a_c_program(tmp_path):
    files = clew.compile_library(model(RELU), tmp_path / "relu", max={"n": 8})
    assert (Path(files.header).name, Path(files.library).name) == ("relu.h", "librelu.a")
    whole = ["-Wl,--whole-archive", files.library, "-Wl,--no-whole-archive"]
    compiler = ROOT / ".env/bin/x86_64-conda-linux-gnu-gcc"
    subprocess.run([compiler, "-shared", *whole, "-lm", "-o", tmp_path / "relu.so"], check=True)
    assert ctypes.CDLL(tmp_path / "relu.so").relu_run


def test_edits_give_new_models(tmp_path):
    layer = clew.load(LAYER)
    edited = layer.with_weights({"w": 2 * W}).cut(outputs=["p"]).pin({"n": 5})
    edited.save(tmp_path / "p.onnx")
    assert_allclose(run(tmp_path / "p.onnx", x=X)["p"], 2 * X @ W, atol=1e-5)
    assert [port.shape for port in edited.outputs + layer.outputs] == [[5, 64], ["n", 64]]
    assert_array_equal(layer.weights()["w"], W)


def test_explain_lists_the_kernels():
    assert re.search("MatMul.*Tanh", clew.explain(LAYER))
    any_rank = model("g (float[] x) => (float[] y) { y = Tanh(x) }")
    assert "first call" in clew.explain(any_rank)
    assert "Tanh" in clew.explain(any_rank, {"x": X})


def test_a_model_draws_itself():
    forms = clew.load(LAYER)._repr_mimebundle_(include=None, exclude=None)
    assert "MatMul" in forms["text/plain"]
    assert "MatMul" in "".join(ElementTree.fromstring(forms["image/svg+xml"]).itertext())


def test_the_command_runs(tmp_path):
    (tmp_path / "m.onnx").write_bytes(LAYER)
    command = "from clew.__main__ import main; main()"
    assert "Tanh" in run_script(command, "show", tmp_path / "m.onnx").stdout
    assert run_script(command, "--version").stdout == f"clew {clew.__version__}\n"
    missing = run_script(command, "show", "missing")
    assert (missing.returncode, missing.stderr) == (1, "clew: cannot read 'missing': No such file or directory\n")


def test_lists_take_the_type_of_a_weight_or_of_state():
    adds = clew.load(model("g (float[1] past_0) => (float[1] next_0) { next_0 = Add(past_0, w) }", w=np.float32([1])))
    stream = clew.Stream(adds.with_weights({"w": [2.0]}), {"next_*": "past_*"}, {"past_*": [5.0]})
    stream.run(None, {})
    assert_array_equal(stream.get_state()["past_0"], np.float32([7]), strict=True)


def test_the_stubs_have_the_names_of_the_module():
    def names(node):
        return {getattr(each, "name", None) or each.target.id for each in node.body if is_named(each)}

    def is_named(node):
        return isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AnnAssign)

    def public(given):
        return {name for name in given if not name.startswith("__")}

    stubs = ast.parse((ROOT / "python/clew/_native.pyi").read_text())
    assert public(names(stubs)) == public(vars(clew._native))
    for node in stubs.body:
        if isinstance(node, ast.ClassDef):
            assert public(names(node)) == public(vars(getattr(clew._native, node.name))), node.name
