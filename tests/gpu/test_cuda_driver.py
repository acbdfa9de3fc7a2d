"""Clew's calls of CUDA's driver are those that its header allows. This needs no GPU."""

import sys
from pathlib import Path

import pytest
from libraries import C_COMPILER

from programs import BUILD, ROOT, run

GROWS = """<opset_import: ["": 21]> g (float[t] past, float[n] x, int64[n] i) => (float[m] next, float[n] y)
  <float[3] table = {1, 2, 3}> { next = Concat<axis = 0>(past, x) found = Gather(table, i) y = Add(found, x) }"""


@pytest.fixture(autouse=True)
def mock_driver(tmp_path, monkeypatch):
    headers = ROOT / "build/gpu/targets/x86_64-linux/include"
    source = Path(__file__).with_name("mock_cuda.c")
    run(
        C_COMPILER[0],
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        "-isystem",
        headers,
        source,
        "-o",
        tmp_path / "libcuda.so.1",
    )
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", f"{BUILD / 'python'}:{ROOT / 'tests'}:{ROOT / 'tests/aot'}")
    monkeypatch.chdir(tmp_path)


def lines_of(script):
    return run(
        Path(sys.executable), "-u", "-c", f"import clew, numpy as np\nGROWS = {GROWS.encode()!r}\n{script}"
    ).stdout.splitlines()


def test_a_stream_and_its_arrays_give_all_back_but_the_context():
    lines = lines_of("""
stream = clew.Stream(GROWS, {"next": "past"}, {"past": np.float32([5, 6])}, device="cuda")
x = clew.DeviceArray(np.arange(300, dtype=np.float32), "cuda")
for _ in range(4):
    stream.run_on_device(None, {"x": x, "i": np.zeros(300, np.int64)})
print(stream.get_state()["past"][:2], x.numpy()[-1])
try:
    clew.DeviceArray(np.zeros(1 << 20), "cuda")
except clew.Error as error:
    print(error)
del stream, x""")
    assert lines[:2] == [
        "[5. 6.] 299.0",
        "CUDA cannot find memory for a tensor: out of memory, error 2; its bytes are 8388608",
    ]
    launches, held = (int(word) for word in lines[2].split()[::2])
    assert (launches >= 12, held) == (True, 1)


def test_a_library_gives_all_back():
    Path("grows.onnxtxt").write_text(GROWS)
    (line,) = lines_of("""
import ctypes, libraries, pathlib
library = libraries.Library("grows.onnxtxt", pathlib.Path("grows").absolute(), "--device", "cuda")
library(np.float32([1]), np.float32([2]), np.int64([0]))
ctypes.CDLL("./libgrows.so").grows_free(library.context)""")
    assert line.endswith(" launches, 0 held")
    assert int(line.split()[0]) >= 3
