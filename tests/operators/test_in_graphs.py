"""Operators that write tables step by step must start afresh in every trip of a loop, and in every call."""

import numpy as np
from case_writer import Case, write_data_set
from programs import faults

GRAPH = """(float[40] x) => (float[3,40] y, int64[3,2] top) <float[40] blank = {ZEROS}> {
  trips = Constant<value_int = 3>()  k = Constant<value_ints = [2]>()  axis = Constant<value_int = 0>()
  rest, y, top = Loop(trips, , x) <body = step(int64 i, bool goes, float[40] left) => (bool goes_on, float[40] next,
                                                                                     float[40] sums, int64[2] places) {
    goes_on = Identity(goes)
    values, places = TopK(left, k)
    picked = ScatterElements(blank, places, values)
    sums = CumSum(picked, axis)
    next = Sub(left, picked)
  }> }""".replace("ZEROS", ", ".join("0" * 40))


def expected(x):
    top = np.argsort(-x)[:6].reshape(3, 2)
    return [np.float32([np.cumsum(np.where(np.isin(np.arange(40), places), x, 0)) for places in top]), top]


def test_a_loop_scatters_into_a_constant(tmp_path):
    first, second = (np.float32(np.random.default_rng(seed).permutation(40) + 1) for seed in (0, 1))
    folder = Case("scatters", GRAPH, [first], expected(first)).write(tmp_path)
    write_data_set(folder, 1, [second], expected(second))
    assert faults(folder, "--no-fallback") == {}
