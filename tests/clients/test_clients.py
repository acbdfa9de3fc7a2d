"""The wheel beside other packages. `make test-clients` installs them and runs this."""

import contextlib
import functools
import itertools
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from real_clients import CLIENTS, outcome

import numpy as np
from programs import ROOT, run

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
LAYER = '<opset_import: ["": 21]> g (float[n,4] x) => (float[n,4] y) { y = Tanh(x) }'
USES = {
    "torch": "import torch; assert torch.ones(9, 9).matmul(torch.ones(9)).sum() == 81",
    "numba": "import numba; assert numba.njit(lambda x: x + 1)(1) == 2",
    "onnxruntime": f"import onnx, onnxruntime; m = onnx.parser.parse_model({LAYER!r}); m.ir_version = 10; "
    "onnxruntime.InferenceSession(m.SerializeToString())",
    "clew": f"import clew; assert clew.InferenceSession({LAYER.encode()!r}).run(None, {{'x': [[1] * 4]}})[0].all()",
}


@functools.cache
def usual_result(client):
    return np.array(outcome(client, "ort")["result"])


@pytest.mark.parametrize("way", ["plugin", "session"])
@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_gives_its_usual_results(client, way):
    assert np.ptp(usual_result(client)) > 0.1
    assert_allclose(outcome(client, way)["result"], usual_result(client), rtol=0, atol=1e-4)


@pytest.mark.parametrize("first", USES)
def test_other_compilers_and_runtimes_share_the_process(first, monkeypatch):
    monkeypatch.setenv("CLEW_CACHE_DIR", "")
    run(Path(sys.executable), "-c", "\n".join([USES[first], *USES.values()]))


def test_tensors_of_torch_pass_by_dlpack():
    import torch

    import clew

    x = torch.randn(4, 300).T
    session = clew.InferenceSession(LAYER.encode())
    assert_allclose(torch.from_dlpack(session.run(None, {"x": x})[0]), x.tanh(), atol=1e-6)
    halves = clew.InferenceSession(LAYER.replace("float", "bfloat16").encode())
    assert_allclose(halves.run(None, {"x": x.bfloat16()})[0].astype(np.float32), x.tanh(), atol=0.01)


def busy_workers_under(driver):
    """Ray adds the method that an actor is running to its title."""
    found = []
    for each in psutil.Process(driver.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if re.search(r"Scorer.*\.submit", " ".join(each.cmdline())):
                found.append(each)
    return found


def test_ray_scores_each_row_once_though_a_worker_is_killed(tmp_path):
    random, files, rows = np.random.default_rng(0), 40, 2000
    weights = (random.normal(size=(64, 64)) / 8).astype(np.float32)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
      g (float[n,64] x) => (float[n] score) <int64 trips = {600}, int64[1] axis = {1}> {
        z = Loop(trips, "", x) <body = b (int64 i, bool go, float[n,64] h) => (bool more, float[n,64] next) {
          more = Identity(go)
          p = MatMul(h, w)
          half = Constant<value = float {0.5}>()
          q = Mul(p, half)
          s = Add(q, x)
          next = Tanh(s)
        }>
        score = ReduceSum<keepdims = 0>(z, axis)
      }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx")
    x = random.normal(size=(files * rows, 64)).astype(np.float32)
    (tmp_path / "in").mkdir()
    for start in range(0, len(x), rows):
        part = {"id": range(start, start + rows), "x": list(x[start : start + rows])}
        pq.write_table(pa.table(part), tmp_path / f"in/{start}.parquet")

    command = [
        sys.executable,
        ROOT / "examples/cluster/score.py",
        *(tmp_path / name for name in ("m.onnx", "in", "out")),
    ]
    with subprocess.Popen([*command, "--workers=2"], env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}) as driver:
        while not (workers := busy_workers_under(driver)):
            assert driver.poll() is None, "a worker was to be killed midway"
            time.sleep(0.02)
        workers[0].send_signal(signal.SIGKILL)
    assert driver.returncode == 0

    scored = pq.read_table(tmp_path / "out").sort_by("id")
    assert_array_equal(scored["id"], range(len(x)))
    h = x
    for _ in itertools.repeat(None, 60):
        h = np.tanh(h @ weights / 2 + x)
    assert_allclose(scored["score"], h.sum(1), atol=1e-4)
