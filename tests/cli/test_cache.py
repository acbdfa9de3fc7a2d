"""The disk cache may only ever save time."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import onnx
import pytest

import numpy as np
from case_writer import Case
from programs import BUILD, faults


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEW_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def case(tmp_path, op, expected):
    return Case(op, f"(float[2] x) => (float[2] y) {{ y = {op}(x) }}", [[-1, 2]], [expected]).write(tmp_path)


def product(tmp_path, last_weight=1):
    """Its file is large enough to be kept too. The last weight gets to the last output."""
    weights = np.ones((512, 600), np.float32)
    # Packing moves this one, so the packed weights are a file of their own on any processor.
    weights[1, 0] = 2
    weights[-1, -1] = last_weight
    x = np.ones((8, 512), np.float32)
    graph = "(float[8,512] x) => (float[8,600] y) { y = MatMul(x, w) }"
    return Case("product", graph, [x], [x @ weights], weights={"w": weights}).write(tmp_path)


def entries(cache):
    return {path: path.stat().st_ino for path in cache.glob("llvmcache-*")}


def test_code_is_kept_for_each_graph_and_processor(tmp_path, cache, monkeypatch):
    monkeypatch.delenv("CLEW_CPU", raising=False)
    negate = case(tmp_path, "Neg", [1, -2])
    assert faults(negate) == {}
    first = entries(cache)
    assert first
    assert faults(negate) == {}
    assert entries(cache) == first
    assert faults(case(tmp_path, "Abs", [1, 2])) == {}
    monkeypatch.setenv("CLEW_CPU", "x86-64")
    assert faults(negate) == {}
    assert len(entries(cache)) == 3 * len(first)


def test_a_warm_start_needs_only_the_model_and_its_compiled_form(tmp_path, cache):
    folder = product(tmp_path)
    assert faults(folder) == {}
    for path in entries(cache):
        # An object file's entry starts with it, right after the seal.
        if path.read_bytes()[32:36] == b"\x7fELF":
            path.unlink()
    kept = entries(cache)
    assert sorted(path.suffix for path in kept) == [".entry", ".entry", ".weights", ".weights"]
    assert faults(folder) == {}
    assert entries(cache) == kept


@pytest.mark.parametrize("is_external", [False, True])
def test_a_changed_weight_is_seen_whatever_the_files_size_and_time(tmp_path, cache, is_external):
    for last_weight in (1, 100, 1):
        folder = product(tmp_path, last_weight)
        if is_external:
            (folder / "w").unlink(missing_ok=True)
            onnx.save(onnx.load(folder / "model.onnx"), folder / "model.onnx", save_as_external_data=True, location="w")
        for path in folder.iterdir():
            os.utime(path, (1, 1))
        assert faults(folder) == {}


@pytest.mark.parametrize("kind", [".entry", ".weights"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + bytes([b[99] ^ 64]) + b[100:]])
def test_damaged_files_are_replaced(tmp_path, cache, kind, damage):
    folder = product(tmp_path)
    assert faults(folder) == {}
    whole = {path: path.read_bytes() for path in entries(cache) if path.suffix == kind}
    assert whole
    for path, contents in whole.items():
        path.unlink()
        path.write_bytes(damage(contents))
    assert faults(folder) == {}
    assert {path: path.read_bytes() for path in whole} == whole


def test_a_folder_that_cannot_be_made_is_done_without(tmp_path, cache):
    cache.write_text("a file")
    assert faults(case(tmp_path, "Neg", [1, -2])) == {}
    assert cache.read_text() == "a file"


def test_a_folder_that_others_may_write_is_not_used(tmp_path, cache):
    cache.mkdir()
    cache.chmod(0o777)
    assert faults(case(tmp_path, "Neg", [1, -2])) == {}
    assert entries(cache) == {}


def test_processes_fill_it_at_once(tmp_path, cache):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(faults, [case(tmp_path, "Neg", [1, -2])] * 8)) == [{}] * 8
    kept = entries(cache)
    assert faults(case(tmp_path, "Neg", [1, -2])) == {}
    assert entries(cache) == kept != {}


def test_a_limit_on_the_size_of_files_only_costs_a_compilation(tmp_path, cache):
    command = ["sh", "-c", 'ulimit -f 500 && exec "$0" test "$1"', BUILD / "bin/clew", product(tmp_path)]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 0
    assert all(path.stat().st_size <= 500 * 1024 for path in entries(cache))


def test_a_large_entry_prunes_files_that_were_not_used_for_long(tmp_path, cache):
    cache.mkdir(mode=0o700)
    for name in ("llvmcache-old", "notes"):
        (cache / name).write_text("text")
        os.utime(cache / name, (0, 0))
    weights = np.ones((1024, 1100), np.float32)
    x = np.ones((1, 1024), np.float32)
    graph = "(float[1,1024] x) => (float[1,1100] y) { y = MatMul(x, w) }"
    assert faults(Case("large", graph, [x], [x @ weights], weights={"w": weights}).write(tmp_path)) == {}
    assert not (cache / "llvmcache-old").exists()
    assert (cache / "notes").exists()
    assert entries(cache)


@pytest.mark.parametrize("is_external", [False, True])
def test_weights_are_in_memory_once_while_they_are_packed(tmp_path, cache, is_external):
    def peak_bytes(folder):
        # A child's peak starts at its parent's size, so a bare Python stands between.
        watch = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
        *report, peak = subprocess.check_output(
            [sys.executable, "-c", watch, BUILD / "bin/clew", "test", folder]
        ).split()
        assert report[:2] == [b"1", b"passed,"]
        return int(peak) * 1024

    weights = {f"w{i}": np.roll(np.eye(1024, dtype=np.float32), i + 1, axis=1) for i in range(24)}
    x = np.arange(8 * 1024, dtype=np.float32).reshape(8, 1024)
    nodes = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(24))
    graph = f"(float[8,1024] x0) => (float[8,1024] x24) {{ {nodes} }}"
    folder = Case("deep", graph, [x], [np.roll(x, 300, axis=1)], weights=weights).write(tmp_path)
    if is_external:
        onnx.save(onnx.load(folder / "model.onnx"), folder / "model.onnx", save_as_external_data=True, location="w")
    small = peak_bytes(product(tmp_path))
    assert peak_bytes(folder) - small < 1.4 * sum(each.nbytes for each in weights.values())
