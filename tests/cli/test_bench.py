"""The form of what `clew bench` reports. No speed is asserted."""

import re

import pytest

from case_writer import Case
from programs import clew, results

NEGATE = "(float[1] x) => (float[1] y) { y = Neg(x) }"
TIMES = {"native_us", "ort_us", "compile_ms", "ort_load_ms"}


@pytest.fixture
def cases(tmp_path):
    for name, expected in (("first", -1), ("second", -1), ("wrong", 1)):
        Case(name, NEGATE, [[1]], [[expected]]).write(tmp_path)
    return tmp_path


def test_json_has_times_only_for_right_outputs(cases):
    report = results("bench", cases, "--seconds", 0.01, "--threads", 2)
    assert report["first"].keys() == {"path", "status", "message", "fallback_nodes"} | TIMES
    assert all(report["first"][time] > 0 for time in TIMES)
    assert report["wrong"]["status"] == "fail"
    assert not TIMES & report["wrong"].keys()


def test_the_table_gives_ratios_and_their_mean(cases):
    table = clew("bench", cases, "--seconds", 0.01, "--threads", 1, status=1).stdout
    first, second, mean = map(float, re.findall(r"([\d.]+)\N{MULTIPLICATION SIGN}", table))
    assert mean == pytest.approx((first * second) ** 0.5, rel=0.02, abs=0.02)
    assert "on 1 thread," in table
    assert "got -1, expected 1" in table
