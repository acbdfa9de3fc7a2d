"""Libraries that hold their kernels, and what happens with no driver."""

import ctypes
import sys
from pathlib import Path

import pytest
from libraries import CallError, Library
from on_device import DEVICE

import numpy as np
from programs import ROOT, clew, run

LOOKUP = """(float[n] past, float[8] table, int64[n] i) => (float[n] y, float[n] next) {
  found = Gather(table, i)
  next = Add(past, found)
  y = Softmax(next)
}"""


@pytest.fixture
def model(tmp_path):
    (tmp_path / "lookup.onnxtxt").write_text(f'<opset_import: ["": 21]> g {LOOKUP.replace("[n]", "[3]")}')
    return tmp_path / "lookup.onnxtxt"


def test_a_library_keeps_its_state_and_needs_only_the_driver(model, tmp_path):
    library = Library(model, tmp_path / "lookup", "--state", "next=past", "--device", DEVICE)
    table, places = np.arange(8, dtype=np.float32), np.array([1, 0, 2])
    for calls in (1, 2, 3):
        weights = np.exp(calls * table[places])
        np.testing.assert_allclose(library(table, places)[0], weights / weights.sum(), rtol=1e-5)
        with pytest.raises(CallError, match=r"OPERATOR: .*Gather.*index 9"):
            library(table, np.array([0, 9, 0]))
    ctypes.CDLL(str(tmp_path / "liblookup.so")).lookup_free(library.context)
    needed = run(ROOT / ".env/bin/llvm-objdump", "-p", tmp_path / "liblookup.so").stdout.splitlines()
    assert {line.split()[1] for line in needed if "NEEDED" in line} == {"libm.so.6", "libc.so.6"}


@pytest.mark.parametrize("device", ["cuda", "opencl"])
def test_no_driver_or_no_device_is_a_clear_error(device, model, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    causes = ("has no driver on this machine", "cannot find a device")
    message = clew("explain", model, "--device", device, status=1).stderr
    assert any(cause in message for cause in causes), message
    clew("compile", model, "-o", tmp_path / "lookup", "--shared", "--device", device)
    script = f"""import ctypes
library = ctypes.CDLL({str(tmp_path / "liblookup.so")!r})
library.lookup_new.restype, library.lookup_error.restype = ctypes.c_void_p, ctypes.c_char_p
context = ctypes.c_void_p(library.lookup_new(None))
print(library.lookup_run(context, None, (ctypes.c_int64 * 16)()), library.lookup_error(context).decode())
library.lookup_free(context)"""
    status, message = run(Path(sys.executable), "-c", script).stdout.split(maxsplit=1)
    assert status == "8"
    assert any(cause in message for cause in causes), message


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--target", "wasm32"], "a library for wasm32 cannot use a GPU"), (["--max", "n=3"], "a GPU's driver allocates")],
)
def test_what_a_gpu_rules_out_is_refused(options, message, tmp_path):
    (tmp_path / "open.onnxtxt").write_text(f'<opset_import: ["": 21]> g {LOOKUP}')
    assert (
        message
        in clew(
            "compile", tmp_path / "open.onnxtxt", "-o", tmp_path / "m", "--device", DEVICE, *options, status=1
        ).stderr
    )
