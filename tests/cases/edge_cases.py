"""Small models of kinds that other ONNX tools have got wrong. `edge_cases.py OUT` writes them as test-case folders.

Outputs follow from the operator specification or, where it is silent, from Clew's own rules. Neither ONNX Runtime nor
the reference evaluator passes all of them.
"""

import sys
from pathlib import Path

import numpy as np
from case_writer import Case

NAN, INF = float("nan"), float("inf")
MAX, MIN = 2**63 - 1, -(2**63)

DOUBLE_AND_EMIT = """(int64 trips, bool go, float[2] x) => (float[2] last, float[n,2] seen) {
  last, seen = Loop(trips, go, x) <body = b (int64 i, bool c, float[2] a) => (bool d, float[2] next, float[2] emit) {
    d = Identity(c)  next = Add(a, a)  emit = Identity(a) }> }"""
SLICE = "(float[3] x, int64[1] s, int64[1] e, int64[1] a, int64[1] t) => (float[n] y) { y = Slice(x, s, e, a, t) }"

CASES = [
    Case("loop_emits_state_before_update", DOUBLE_AND_EMIT, [3, True, [1, 2]], [[8, 16], [[1, 2], [2, 4], [4, 8]]]),
    Case("loop_zero_trips", DOUBLE_AND_EMIT, [0, True, [1, 2]], [[1, 2], np.zeros((0, 2))]),
    Case(
        "loop_stops_before_trip_count",
        """(int64 trips, bool go) => (int64[n] seen) {
  seen = Loop(trips, go) <body = b (int64 i, bool c) => (bool d, int64 emit) {
    two = Constant<value_int = 2>()  d = Less(i, two)  emit = Identity(i) }> }""",
        [MAX, True],
        [[0, 1, 2]],
    ),
    Case(
        "loop_swaps_state",
        """(int64 trips, bool go, float[1] x, float[1] y) => (float[1] p, float[1] q) {
  p, q = Loop(trips, go, x, y) <body = b (int64 i, bool c, float[1] a, float[1] e) => (bool d, float[1] r, float[1] s) {
    d = Identity(c)  r = Identity(e)  s = Identity(a) }> }""",
        [3, True, [1], [2]],
        [[2], [1]],
    ),
    Case(
        "loop_without_first_condition_still_breaks",
        """(int64 trips, float[1] x) => (float[1] y) {
  y = Loop(trips, "", x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] next) {
    d = Constant<value = bool {0}>()  next = Add(a, a) }> }""",
        [3, [1]],
        [[2]],
    ),
    Case(
        "if_branches_differ_in_shape",
        """(bool c, float[3] x) => (float[n] y) {
  y = If(c) <then_branch = t () => (float[3] a) { a = Neg(x) },
             else_branch = e () => (float[6] b) { b = Concat<axis = 0>(x, x) }> }""",
        [False, [1, 2, 3]],
        [[1, 2, 3] * 2],
    ),
    Case(
        "untaken_branch_may_be_out_of_range",
        """(bool c, float[3] x, int64 i) => (float y) {
  y = If(c) <then_branch = t () => (float a) { a = Gather(x, i) },
             else_branch = e () => (float b) { b = ReduceSum<keepdims = 0>(x) }> }""",
        [False, [1, 2, 3], 10**12],
        [6],
    ),
    Case(
        "integer_division_signs",
        """(int32[2] a, int32[2] b) => (int32[2] q, int32[2] r, int32[2] f) {
  q = Div(a, b)  r = Mod(a, b)  f = Mod<fmod = 1>(a, b) }""",
        [[-7, 7], [2, -2]],
        [[-3, -3], [1, -1], [-1, 1]],
    ),
    Case(
        "nan_survives_min_relu_and_reduce",
        """(float[2] a, float[2] b) => (float[2] m, float[2] r, float s) {
  m = Min(a, b)  r = Relu(a)  s = ReduceMax<keepdims = 0>(b) }""",
        [[NAN, -1], [2, NAN]],
        [[NAN, NAN], [NAN, 0], NAN],
    ),
    Case(
        "softmax_with_masked_and_huge_scores",
        "(float[2,3] x) => (float[2,3] y) { y = Softmax(x) }",
        [[[-INF, 0, 0], [1e30, 0, -1e30]]],
        [[[0, 0.5, 0.5], [1, 0, 0]]],
    ),
    Case(
        "softmax_of_opset_11_flattens",
        "(float[1,2,2] x) => (float[1,2,2] y) { y = Softmax(x) }",
        [np.zeros((1, 2, 2))],
        [np.full((1, 2, 2), 0.25)],
        opset=11,
    ),
    Case(
        "hardmax_of_opset_11_flattens",
        "(float[1,2,2] x) => (float[1,2,2] y) { y = Hardmax(x) }",
        [[[[1, 2], [4, 3]]]],
        [[[[0, 0], [1, 0]]]],
        opset=11,
    ),
    Case(
        "resize_of_opset_10_is_asymmetric",
        """(float[1,1,1,2] x, float[4] s) => (float[a,b,c,d] y) {
  y = Resize<mode = "linear">(x, s) }""",
        [[[[[0, 1]]]], [1, 1, 1, 2]],
        [[[[[0, 0.5, 1, 1]]]]],
        opset=10,
    ),
    Case(
        "layer_norm_with_a_large_mean",
        "(float[1,4] x, float[4] g) => (float[1,4] y) { y = LayerNormalization(x, g) }",
        [[[16383, 16385, 16383, 16385]], [1] * 4],
        [[[-1, 1, -1, 1]]],
    ),
    Case("slice_backwards_to_the_start", SLICE, [[1, 2, 3], [-1], [MIN], [0], [-1]], [[3, 2, 1]]),
    Case("slice_with_start_past_its_end", SLICE, [[1, 2, 3], [2], [1], [0], [1]], [[]]),
    Case(
        "empty_reductions_and_product",
        """(float[2,k] a, float[k,2] b) => (float s, float m, float[2,2] p) {
  s = ReduceSum<keepdims = 0>(a)  m = ReduceMax<keepdims = 0>(a)  p = MatMul(a, b) }""",
        [np.zeros((2, 0)), np.zeros((0, 2))],
        [0, -INF, np.zeros((2, 2))],
    ),
    Case(
        "run_time_broadcast",
        "(float[p,q] a, float[r,s] b) => (float[t,u] y) { y = Add(a, b) }",
        [[[1], [2]], [[10, 20, 30]]],
        [[[11, 21, 31], [12, 22, 32]]],
    ),
    Case(
        "two_casts_do_not_merge",
        """(float[1] x) => (bool[1] y) {
  whole = Cast<to = 6>(x)  y = Cast<to = 9>(whole) }""",
        [[0.2]],
        [[False]],
    ),
    Case(
        "tiny_epsilon_is_not_zero",
        """(float x) => (float y) {
  e = Constant<value_float = 1e-10>()  s = Add(x, e)  y = Log(s) }""",
        [0],
        [-23.025851],
    ),
    Case(
        "zero_padding_is_seen_by_max_pool",
        """(float[1,1,1] x) => (float[1,1,1] y) {
  p = Constant<value_ints = [0, 0, 1, 0, 0, 0]>()  padded = Pad(x, p)  y = MaxPool<kernel_shape = [2]>(padded) }""",
        [[[[-1]]]],
        [[[[0]]]],
        opset=18,
    ),
    Case("fed_initializer_wins_over_its_default", "(float[1] w = {1}) => (float[1] y) { y = Neg(w) }", [[5]], [[-5]]),
    Case(
        "quantize_rounds_to_even_and_saturates",
        "(float[4] x, float s, int8 z) => (int8[4] y) { y = QuantizeLinear(x, s, z) }",
        [[0.25, 0.75, 1.25, -100], 0.5, 0],
        [[0, 2, 2, -128]],
    ),
]

if __name__ == "__main__":
    for case in CASES:
        case.write(Path(sys.argv[1]))
