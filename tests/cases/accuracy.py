"""Valid models on which a faster way of computing would change the answer. Outputs come from NumPy in double."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from case_writer import Case

INF, LOWEST = float("inf"), np.finfo(np.float32).min
CONV = "Conv<pads = [1, 1, 1, 1]>(x, w)"
LOW_BITS = """(float[1,256] x) => (float[1,64] y) {
  small = Cast<to = 22>(digits)  w = DequantizeLinear<axis = 0, block_size = 32>(small, scales)  y = MatMul(x, w) }"""
SOFTMAX = "(float[4,64] x) => (float[4,64] y) <float c = {{{}}}> {{ scaled = Mul(x, c)  y = Softmax(scaled) }}"

rng = np.random.default_rng(0)


def normal(*shape: int) -> Any:
    return rng.standard_normal(shape, np.float32)


def uniform(*shape: int) -> Any:
    return rng.random(shape, np.float32)


def convolve(x: Any, w: Any) -> Any:
    """A 3 x 3 convolution with a border of zeros."""
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,fcij->nfhw", windows, w, optimize=True)


def convolutions() -> Iterator[Case]:
    mask, w = (uniform(1, 1, 56, 56) > 0.99).astype(np.float32).repeat(16, 1), np.ones((16, 16, 3, 3), np.float32)
    graph = f"(float[1,16,56,56] x) => (bool[1,16,56,56] y) <float z = {{0}}> {{ s = {CONV}  y = Greater(s, z) }}"
    yield Case("dilation_of_a_mask", graph, [mask], [convolve(mask, w) > 0], weights={"w": w})

    x = uniform(1, 32, 56, 56) * (uniform(1, 1, 56, 56) > 0.97)
    w = uniform(32, 32, 3, 3) * (uniform(1, 1, 3, 3) > 0.4)
    graph = f"(float[1,32,56,56] x) => (float[1,32,56,56] y) {{ sums = {CONV}  y = Sqrt(sums) }}"
    yield Case("root_of_a_blur", graph, [x], [np.sqrt(convolve(x, w))], weights={"w": w})

    x, w, far = normal(1, 64, 56, 56) / 100, normal(64, 64, 3, 3) / 24, np.ones((56, 56), bool)
    for i, j in (9, 10), (20, 23), (35, 32), (46, 45):
        x[0, :, i, j] = 30000 * np.sign(normal(64))
        far[i - 1 : i + 2, j - 1 : j + 2] = False
    graph = f"""(float[1,64,56,56] x, bool[56,56] far) => (float[1,64,56,56] y) <float zero = {{0}}> {{
      sums = {CONV}  y = Where(far, sums, zero) }}"""
    yield Case(
        "bright_pixels_stay_in_their_windows", graph, [x, far], [convolve(x, w) * far], weights={"w": w}, atol=1e-6
    )

    x = normal(2, 64, 13, 30)
    x[0, 3, 4, 4], x[0, 9, 12, 29], x[1, 0, 7, 0:3] = INF, -INF, [-LOWEST, 0, LOWEST]
    graph = f"(float[n,64,h,w] x) => (float[n,64,h,w] y) {{ y = {CONV} }}"
    yield Case("huge_pixels_give_no_nan", graph, [x], [convolve(x, w)], weights={"w": w}, atol=1e-5)

    # The second output's filter starts just after the first pixel.
    graph = """(float[6] x) => (float[4] y) <int64[1] four = {4}> {
      y = Resize<mode = "linear", antialias = 1>(x, "", "", four) }"""
    yield Case("an_infinity_stays_within_a_smoothing_filter", graph, [[INF, 1, 1, 1, 1, 1]], [[INF, 1, 1, 1]])


def low_bit_products() -> Iterator[Case]:
    def case(name: str, digit: int, activation: float, others: float = 1) -> Case:
        digits, scales = rng.integers(-8, 8, (256, 64)).astype(np.int8), uniform(8, 64) / 8 + 0.01
        x = normal(1, 256) * np.float32(others)
        digits[5], x[0, 5] = digit, activation
        y = x.astype(float) @ (digits * scales.repeat(32, 0))
        return Case(name, LOW_BITS, [x], [y], weights={"digits": digits, "scales": scales}, atol=1e-4 * others)

    yield case("huge_activation_meets_weights_of_zero", 0, 1e8)
    yield case("infinite_activation_stays_infinite", 3, INF)
    yield case("lowest_activation_stays_finite", 7, float(LOWEST))
    yield case("tiny_activations_keep_their_digits", 1, 0, others=1e-35)


def shared_products() -> Iterator[Case]:
    x = normal(4, 64)
    x[0] = LOWEST
    scaled = (x * np.float32(0.3)).astype(float)
    odds = np.exp(scaled - scaled.max(1, keepdims=True))
    yield Case("scaled_softmax_of_a_masked_row", SOFTMAX.format(0.3), [x], [odds / odds.sum(1, keepdims=True)])
    x = 30 + normal(4, 64)
    yield Case("softmax_at_a_tiny_temperature", SOFTMAX.format(1e9), [x], [x == x.max(1, keepdims=True)])

    x = normal(1000)
    squares = "(float[n] a, float[n] b) => (float[n] y) {{ aa = Mul(a, a)  bb = Mul(b, b)  {}  y = Sqrt(gap) }}"
    yield Case("equal_squares_cancel", squares.format("gap = Sub(aa, bb)"), [x, x], [0 * x])
    yield Case("negated_squares_cancel", squares.format("less = Neg(bb)  gap = Add(aa, less)"), [x, x], [0 * x])
    moved = "p, q = Split<num_outputs = 2>(bb)  both = Concat<axis = 0>(p, q)  gap = Sub(aa, both)"
    yield Case("moved_squares_cancel", squares.format(moved), [x, x], [0 * x])
    chosen = "more = Greater(a, b)  either = Where(more, a, bb)  gap = Sub(aa, either)"
    yield Case("chosen_squares_cancel", squares.format(chosen), [x, x], [0 * x])
    graph = """(float[n] a) => (float[n] y) {
      p = Mul(a, a)  first = Sub(p, a)  again = Max(p, p)  second = Sub(again, a)  y = Sub(first, second) }"""
    yield Case("a_product_with_two_readers_is_rounded", graph, [x], [0 * x], atol=0)


def long_sums() -> Iterator[Case]:
    def case(name: str, graph: str, inputs: list[Any], output: Any) -> Case:
        return Case(name, graph, inputs, [output], rtol=3e-5)

    x = uniform(2**22, 3)
    graph = "(float[n,c] x) => (float[c,c] y) { y = Gemm<transA = 1>(x, x) }"
    yield case("covariance_of_many_pixels", graph, [x], x.astype(float).T @ x.astype(float))

    x = uniform(8, 2**20)
    graph = """(float[8,1048576] x) => (float[8,8] y) <int64[1] one = {1}, int64[1] two = {2}> {
      rows = Unsqueeze(x, one)  terms = Mul(rows, x)  y = ReduceSum<keepdims = 0>(terms, two) }"""
    yield case("sum_of_a_broadcast_product", graph, [x], x.astype(float) @ x.astype(float).T)

    x = np.full((4, 2**17, 16), 0.1, np.float32)
    graph = "(float[4,131072,16] x) => (float[4,1,16] y) <int64[1] one = {1}> { y = ReduceSumSquare(x, one) }"
    yield case("sum_of_squares_along_a_middle_axis", graph, [x], (x.astype(float) ** 2).sum(1, keepdims=True))

    x = np.full((2**19, 4), 0.1, np.float32)
    graph = "(float[n,4] x) => (float[n,4] y) <int64 first = {0}> { y = CumSum(x, first) }"
    yield case("running_sum_down_columns", graph, [x], x.astype(float).cumsum(0))

    # A plain sum loses each of the small terms whole.
    for length in 1024, 40000:
        x, w = np.full((16, length), 2**-24 * 0.99, np.float32), np.ones((length, 32), np.float32)
        x[:, 0] = 1
        graph = f"(float[16,{length}] x, float[{length},32] w) => (float[16,32] y) {{ y = MatMul(x, w) }}"
        yield case(f"small_terms_after_a_large_one_of_{length}", graph, [x, w], x.astype(float) @ w)
    graph = f"(float[16] a, float[16] b) => (float[16] y) {{ y = Sum(a{', b' * 2000}) }}"
    yield case("sum_of_many_inputs", graph, [x[:, 0], x[:, 1]], x[:, :2001].astype(float).sum(1))

    bins, tenths = np.arange(2**20) % 3, np.full(2**20, 0.1, np.float32)
    graph = """(float[4] zeros, int64[n] bins, float[n] x) => (float[4] y) {
      y = ScatterElements<reduction = "add">(zeros, bins, x) }"""
    yield case("histogram_of_many_weights", graph, [np.zeros(4), bins, tenths], np.bincount(bins, tenths, 4))


def halves() -> Iterator[Case]:
    x = [[-400, 400], [300, 2]]
    graph = """(float16[2,2] x) => (float16[4] y) <int64[1] flat = {4}, int64[1] a = {0}, int64[1] b = {4}> {
      squares = Mul(x, x)  turned = Transpose(squares)  row = Reshape(turned, flat)
      twice = Concat<axis = 0>(row, row)  first = Slice(twice, a, b)  y = Sqrt(first) }"""
    yield Case("halves_stay_float_through_views", graph, [x], [[400, 300, 400, 2]])
    graph = """(float16[2,2] x) => (float16[2,2] y) {
      squares = Mul(x, x)  rounded = Cast<to = 10>(squares)  y = Sqrt(rounded) }"""
    yield Case("halves_round_at_a_cast", graph, [x], [[[INF, INF], [INF, 2]]])
    graph = """(float16[2] x) => (float16[2] y) {
      root = Sqrt(x)  power = Pow(root, two)  square = Mul(root, root)  y = Sub(power, square) }"""
    yield Case("squares_of_halves_cancel", graph, [[2, 3]], [[0, 0]], atol=0, weights={"two": np.array(2, np.float16)})
    graph = """(float16[1] zero, int64[n] bins, float16[n] x) => (float16[1] y) {
      squares = Mul(x, x)  y = ScatterElements<reduction = "add">(zero, bins, squares) }"""
    yield Case("halves_stay_float_into_a_histogram", graph, [[0], np.zeros(2**16), np.full(2**16, 2**-13)], [[2**-10]])


def integers() -> Iterator[Case]:
    factor, modulus = 1103515245, 1000003
    graph = f"""(int64 n) => (int64[n] y) <int64 zero = {{0}}, int64 one = {{1}}, int64 a = {{{factor}}},
      int64 m = {{{modulus}}}> {{
      i = Range(zero, n, one)  j = Mul(i, a)  k = Mul(j, a)  l = Mul(k, a)  y = Mod(l, m) }}"""
    yield Case("a_hash_of_positions_wraps", graph, [100], [np.arange(100) * factor * factor * factor % modulus])


CASES = [*convolutions(), *low_bit_products(), *shared_products(), *long_sums(), *halves(), *integers()]
