"""The disk cache of code may only ever save time."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from case_writer import Case
from programs import faults


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEW_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def case(tmp_path, op, expected):
    return Case(op, f"(float[2] x) => (float[2] y) {{ y = {op}(x) }}", [[-1, 2]], [expected]).write(tmp_path)


def entries(cache):
    return {path: path.stat().st_ino for path in cache.glob("llvmcache-*")}


def test_code_is_kept_for_each_graph_and_processor(tmp_path, cache, monkeypatch):
    monkeypatch.delenv("CLEW_CPU", raising=False)
    negate = case(tmp_path, "Neg", [1, -2])
    assert faults(negate) == {}
    first = entries(cache)
    assert len(first) == 1
    assert faults(negate) == {}
    assert entries(cache) == first
    assert faults(case(tmp_path, "Abs", [1, 2])) == {}
    monkeypatch.setenv("CLEW_CPU", "x86-64")
    assert faults(negate) == {}
    assert len(entries(cache)) == 3


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:200] + bytes(200) + b[400:]])
def test_a_damaged_entry_is_replaced(tmp_path, cache, damage):
    negate = case(tmp_path, "Neg", [1, -2])
    assert faults(negate) == {}
    (entry,) = entries(cache)
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert faults(negate) == {}
    assert entry.read_bytes() == whole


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
    assert len(entries(cache)) == 1
