"""Checks in files, stopping at a NaN, and the names of a library's functions."""

import re
from pathlib import Path

import onnx
import onnxruntime
import pytest
from libraries import CallError, Library

import numpy as np
from lifting import cache_entry, rebuild
from programs import clew, run

TEXT = b"\0clew.check\0net.cpp:7\0trip \0 has \0 {%s}"
# As Clew saves a check. Files that have this form must go on loading as checks.
CHECKED = f"""(float[n] x) => (float[n] y) <uint8[{len(TEXT)}] text = {{{",".join(map(str, TEXT))}}},
    int64 length = {{{len(TEXT)}}}, int64 zero = {{0}}, int64 trips = {{3}}, float one = {{1}}, bool yes = {{1}}> {{
  last_token, last = Loop(trips, yes, zero, x) <body = trip (int64 i, bool go, int64 token, float[n] now)
      => (bool on, int64 next_token, float[n] next) {{
    holds = Greater(now, one)  fails = Not(holds)  ones = Cast<to = 7>(fails)  wrong = ReduceSum<keepdims = 0>(ones)
    far = Mul(wrong, length)  a = Size(i)  b = Neg(a)  c = Size(now)  d = Neg(c)  index = Max(far, token, b, d)
    byte = Gather(text, index)  next_token = Cast<to = 7>(byte)
    on = Identity(go)  next = Sub(now, one) }}>
  y = Neg(x) }}"""
MESSAGE = "net.cpp:7: trip 2 has [7.25, 0.5] {%s}"
GOOD, BAD = np.float32([9, 4]), np.float32([9.25, 2.5])


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(graph, path="model.onnx"):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}'), path)
    return Path(path)


def error_of(model, x, *options):
    np.save("x.npy", x)
    return clew("run", model, "x=x.npy", *options, status=1).stderr


def test_a_check_stops_a_run_and_a_library(tmp_path):
    model = saved(CHECKED)
    for backend in ("native", "ort"):
        assert error_of(model, BAD, "--backend", backend) == f"clew: {MESSAGE}\n"
    library = Library(model, tmp_path / "checked")
    with pytest.raises(CallError, match=re.escape(f"OPERATOR: {MESSAGE}")):
        library(BAD)
    np.testing.assert_array_equal(library(GOOD)[0], -GOOD)
    assert "Check(" in clew("show", model).stdout
    assert "Check" in clew("show", model, "--dot").stdout


@pytest.mark.parametrize(
    "target", ["aarch64-linux-gnu", "x86_64-windows", "arm64-apple-macos", "thumbv7em-none-eabihf"]
)
def test_a_check_and_names_go_into_a_library_for_any_platform(target):
    clew("compile", saved(CHECKED), "-o", "out/checked", "--target", target, "--max", "n=1000")
    (library,) = (path.read_bytes() for path in Path("out").iterdir() if path.suffix != ".h")
    assert b"net.cpp:7" in library
    assert b"kernel_Greater_Check_at_net_cpp_7\0" in library


def test_a_check_is_lifted_and_saved_again_for_any_runtime(tmp_path):
    Path("case").mkdir()
    saved(CHECKED, "case/model.onnx")
    again = rebuild([tmp_path / "case"], tmp_path / "project") / "case/model.onnx"
    assert error_of(again, BAD).endswith(MESSAGE.removeprefix("net.cpp:7") + "\n")
    session = onnxruntime.InferenceSession(again)
    np.testing.assert_array_equal(session.run(None, {"x": GOOD})[0], -GOOD)
    with pytest.raises(Exception, match=re.escape("trip {} has {}")):
        session.run(None, {"x": BAD})


@pytest.mark.parametrize("backend", ["native", "ort"])
def test_stop_at_nan_names_the_node_and_its_output(backend):
    model = saved("(float[n] x) => (float[n] y) { a = Neg(x)  [root] b = Sqrt(a)  y = Relu(b) }")
    options = "--stop-at-nan", "--backend", backend
    assert error_of(model, np.float32([-1, 4]), *options) == "clew: Sqrt 'root' gives NaN in 'b'\n"
    assert "nan" in clew("run", model, "x=x.npy").stdout
    expected = "clew: Neg gives NaN in 'a', and the input 'x' has one already\n"
    assert error_of(model, np.float32([np.nan]), *options) == expected


def test_a_librarys_kernels_are_named_until_it_is_stripped():
    model = saved("(float[n] x) => (float[n] y) { a = Exp(x)  y = Tanh(a) }")
    clew("compile", model, "-o", "named", "--shared")
    assert " t kernel_Exp_Tanh\n" in run(Path(cache_entry("CMAKE_NM")), "libnamed.so").stdout
    run(Path(cache_entry("CMAKE_STRIP")), "libnamed.so")
    assert not re.search(b"Exp|debug_frame", Path("libnamed.so").read_bytes())
