"""Libraries that keep state, and whose memory is known."""

import pytest
from libraries import HERE, CallError, Library, link

import numpy as np
from programs import ROOT, clew, run

ECHO = """(float[100] past_line, float past_count, float[n] x) => (float[n] y, float[100] next_line, float next_count)
  <int64[1] back = {-100}, int64[1] zero = {0}, int64[1] end = {1000000}, float one = {1}> {
    all = Concat<axis = 0>(past_line, x)
    next_line = Slice(all, back, end)
    old = Slice(all, zero, back)
    y = Add(old, past_count)
    next_count = Add(past_count, one)
  }"""
LOG = """(float[t] past, float[n] x) => (float sum, float[m] all) {
    all = Concat<axis = 0>(past, x)
    sum = ReduceSum<keepdims = 0>(all)
  }"""


def test_blocks_of_any_size_need_no_allocation_lock_or_system_call(model_file, tmp_path):
    clew("compile", model_file(ECHO), "-o", tmp_path / "echo", "--state", "next_*=past_*", "--max", "n=512")
    run(link(tmp_path / "stream", HERE / "stream.c", tmp_path / "libecho.a"))
    listed = run(ROOT / ".env/bin/llvm-nm", "--undefined-only", "--just-symbol-name", tmp_path / "libecho.a").stdout
    imports = {name for name in listed.split() if not name.startswith(("echo", "_GLOBAL"))}
    assert imports <= {"aligned_alloc", "free", "getentropy", "memcpy", "memmove", "memset"}


def test_state_starts_from_a_sample_and_grows_without_a_limit(model_file, tmp_path):
    np.save(tmp_path / "first.npy", np.array([10, 20], np.float32))
    library = Library(model_file(LOG), tmp_path / "log", f"past={tmp_path}/first.npy", "--state", "all=past")
    assert "no largest value is given for 'n' or 't'" in " ".join(library.header.replace("//", "").split())
    assert [library(np.ones(n, np.float32))[0] for n in (1, 1000, 0, 3)] == [31, 1031, 1031, 1034]


def test_state_past_its_limit_is_an_error(model_file, tmp_path):
    np.save(tmp_path / "first.npy", np.zeros(0, np.float32))
    options = [f"past={tmp_path}/first.npy", "--state", "all=past", "--max", "n=3", "--max", "t=4"]
    library = Library(model_file(LOG), tmp_path / "log", *options)
    assert [library(np.ones(3, np.float32))[0] for _ in range(2)] == [3, 6]
    with pytest.raises(CallError, match=r"the state 'past' must be float\[t\] of at most \[4\], but has the shape \[6"):
        library(np.ones(1, np.float32))


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (ECHO, ["--state", "next_line"], "is not of the form OUTPUT=INPUT"),
        (ECHO, ["--state", "nxt_*=past_*"], "the model has no input 'past_*'"),
        (ECHO, ["--state", "next_line=past_count"], "cannot feed the input 'past_count'"),
        (ECHO, ["--max", "m=4"], "no open size named 'm'; they have: n"),
        (ECHO, ["--max", "n=0"], "the largest value of 'n' cannot be 0"),
        (LOG, ["--state", "all=past"], "needs an initial value"),
        (LOG, ["--max", "n=4"], "no largest value is given for 't'"),
        (ECHO, ["--target", "wasm32", "--shared"], "a library for wasm32 cannot be shared"),
        (ECHO, ["--target", "thumbv7em-none-eabihf", "--cpu", "cortex-m0"], "which is cortex-m4 or cortex-m7"),
        (ECHO, ["--target", "thumbv7em-none-eabihf", "--max", "n=4000000000"], "too many for thumbv7em"),
    ],
)
def test_what_cannot_be_is_refused(model_file, tmp_path, graph, options, message):
    assert message in clew("compile", model_file(graph), "-o", tmp_path / "out/model", *options, status=1).stderr
    assert not (tmp_path / "out").exists()
