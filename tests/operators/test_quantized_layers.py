"""What ONNX Runtime's quantizers write. It saturates products of uint8 and int8 on some processors, so those are
checked against integer arithmetic, and it is shown only weights of uint8 or of 7 bits."""

from itertools import product

import pytest

import numpy as np
from case_writer import Case
from programs import faults
from single_node import microsoft as node
from single_node import normal, refusal, rng, whole, wrong_answers

BYTES = np.uint8, np.int8


@pytest.fixture(autouse=True)
def same_data_in_any_order():
    """Other data could hold a value so near a tie that ONNX Runtime rounds it the other way."""
    rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


def codes(*shape, dtype=np.uint8):
    return whole(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, *shape, dtype=dtype)


def grid(scale, dtype=np.uint8, zero=3):
    return np.float32(scale), dtype(zero + 128 * (dtype == np.uint8))


def values(x, scale, zero):
    return (np.int32(x) - zero).astype(np.float32) * scale


def quantized(x, scale, zero):
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(x / scale) + zero, limits.min, limits.max).astype(zero.dtype)


@pytest.mark.parametrize("dtype", BYTES)
def test_elementwise_layers(tmp_path, dtype):
    x, y, row = codes(3, 4, 37, dtype=dtype), codes(3, 4, 37, dtype=dtype), codes(37, dtype=dtype)
    a, b, c = grid(0.0313, dtype), grid(0.0171, dtype, -9), grid(0.0419, dtype, 20)
    unit, is_first = grid(1 / 256, dtype, -128), normal(4, 1) > 0
    with_zeros = node("QLinearAdd", x, a[0], dtype(0), y, b[0], dtype(0), c[0], dtype(0)).observe()
    nodes = [
        node("QLinearAdd", x, *a, y, *b, *c),
        node("QLinearAdd", row, *a, y, *b, *c),
        node("QLinearAdd", x, a[0], None, y, b[0], None, c[0], expect=with_zeros),
        node("QLinearMul", x, *a, row, *b, *c),
        node("QLinearSigmoid", x, *a, *unit),
        node("QLinearLeakyRelu", x, *a, *c, alpha=0.2),
        node("QLinearSoftmax", x, *a, *unit, opset=13, axis=1),
        node("QLinearSoftmax", x, *a, *unit, opset=11, axis=1),
        node("QLinearConcat", *c, x, *a, y, *c, x[:, :1], *b, axis=-2),
        node("QLinearWhere", is_first, x, *a, row, *c, *c),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_every_sum_of_two_bytes(tmp_path):
    a, b = np.uint8(np.meshgrid(range(256), range(256)))
    # The zero point is added before rounding, so ties go to an even code.
    sums = np.uint8(np.rint((a - 131.0) / 2 + (b - 128.0) + 129).clip(0, 255))
    add = node("QLinearAdd", a, *grid(0.25), b, *grid(0.5, zero=0), *grid(0.5, zero=1), expect=[sums])
    assert wrong_answers(tmp_path, [add]) == {}


@pytest.mark.parametrize("dtype", BYTES)
def test_pools(tmp_path, dtype):
    x, a, b = codes(2, 5, 7, 6, dtype=dtype), grid(0.0313, dtype), grid(0.0171, dtype, -9)
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    nodes = [node("NhwcMaxPool", x, **window)]
    for is_last in (0, 1):
        nodes += [
            node("QLinearGlobalAveragePool", x, *a, *b, channels_last=is_last),
            node("QLinearAveragePool", x, *a, *b, channels_last=is_last, count_include_pad=is_last, **window),
        ]
    for keeps in (0, 1):
        means = quantized(values(x, *a).mean((1, 3), keepdims=bool(keeps)), *b)
        nodes.append(node("QLinearReduceMean", x, *a, *b, axes=[1, -1], keepdims=keeps, expect=[means]))
    assert wrong_answers(tmp_path, nodes) == {}


@pytest.mark.parametrize(("left", "right"), list(product(BYTES, BYTES)))
def test_products_are_those_of_integers(tmp_path, left, right):
    a, b, bias = codes(7, 70, dtype=left), codes(70, 19, dtype=right), whole(-9000, 9000, 19, dtype=np.int32)
    (a_scale, a_zero), y = grid(0.25, left), grid(512, left)
    # Powers of two leave nothing to round but the result.
    b_scales, b_zeros = np.float32(2.0 ** whole(-1, 2, 19)), codes(19, dtype=right)
    sums = (np.int32(a) - a_zero) @ (np.int32(b) - b_zeros)
    exact, biased = (np.float32(total) * a_scale * b_scales for total in (sums, sums + bias))
    factors = a_scale, a_zero, b, b_scales, b_zeros
    turned = a.T.copy(), a_scale, a_zero, b.T.copy(), b_scales, b_zeros
    nodes = [
        node("QGemm", a, *factors, bias, *y, expect=[quantized(biased, *y)]),
        node("QGemm", *turned, bias, transA=1, transB=1, alpha=2.0, expect=[2 * biased]),
        node("MatMulIntegerToFloat", a[None], b, a_scale, b_scales, a_zero, b_zeros, expect=[exact[None]]),
    ]
    assert wrong_answers(tmp_path, nodes, exactly=True) == {}


def test_products_and_convolutions(tmp_path):
    a, b, scales, image = normal(2, 5, 33), codes(33, 18), np.abs(normal(18)) / 900, codes(1, 6, 7, 4)
    nodes = [
        node("DynamicQuantizeMatMul", a, b, scales, codes(18), normal(18)),
        node("DynamicQuantizeMatMul", a[0, 0], codes(33, 18, dtype=np.int8) // 2, 0.001),
        node("DynamicQuantizeMatMul", a, codes(2, 33, 4), *grid(0.001)),
        node("MatMulIntegerToFloat", codes(5, 33), b, 0.01, scales, None, None, normal(18)),
        node("QLinearConv", image, *grid(0.03), codes(6, 2, 3, 3), *grid(0.011), *grid(0.31), group=2, channels_last=1),
        node("QuantizeLinear", a, scales[:5], np.int16([5, 4, 3, 2, 1]), axis=1),
        node("QuantizeLinear", a, 0.01),
        node("DequantizeLinear", b, scales, codes(18), axis=1),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_attention_and_embeddings(tmp_path):
    x, weights, mask = codes(2, 5, 6), codes(6, 24), np.int32([[1] * 5, [1, 1, 0, 0, 0]])
    (x_scale, x_zero), (scale, zero) = grid(0.01), grid(0.005)
    ids, tables = whole(0, 9, 2, 5, dtype=np.int32), [codes(9, 20), codes(7, 20), codes(2, 20), codes(20), codes(20)]
    scales, zeros = [0.01, 0.02, 0.03, 0.004, 0.005], [np.uint8(i) for i in (100, 120, 140, 3, 128)]

    def no_segments(five):
        return [*five[:2], None, *five[3:]]

    start = x, weights, normal(24), x_scale
    nodes = [
        node("QAttention", *start, scale, mask, x_zero, zero, num_heads=2),
        node("QAttention", *start, np.abs(normal(24)) / 200, np.int32([5, 2]), x_zero, codes(24), num_heads=2),
        node(
            "QAttention",
            *start,
            scale,
            None,
            x_zero,
            zero,
            normal(2, 2, 2, 3, 4),
            num_heads=2,
            unidirectional=1,
            outputs=2,
        ),
        node("QEmbedLayerNormalization", ids, mask, *tables, mask, *scales, *zeros, outputs=2),
        node(
            "QEmbedLayerNormalization",
            ids,
            None,
            *no_segments(tables),
            None,
            *no_segments(scales),
            *no_segments(zeros),
            outputs=2,
        ),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_recurrent_layers(tmp_path):
    def layer(directions, columns, *rest, **attributes):
        weights = [codes(directions, depth, 32) for depth in (5, 8)]
        grids = [np.full((directions, *columns), x) for x in grid(0.004)] * 2
        inputs = *weights, *rest, *[None] * (5 - len(rest)), *grids
        return node("DynamicQuantizeLSTM", normal(4, 2, 5), *inputs, hidden_size=8, outputs=3, **attributes)

    nodes = [
        layer(1, []),
        layer(2, [32], normal(2, 64), None, normal(2, 2, 8), normal(2, 2, 8), normal(2, 24), direction="bidirectional"),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


@pytest.mark.parametrize("kind", [0, 1])
def test_products_of_bitsandbytes(tmp_path, kind):
    def layer(rows, depth, width, block):
        weights, scales = codes(-(-depth * width // 2)), np.abs(normal(-(-depth * width // block))) / 4
        return node(
            "MatMulBnb4", normal(*rows, depth), weights, scales, K=depth, N=width, block_size=block, quant_type=kind
        )

    nodes = [
        layer([1], 64, 40, 32),
        layer([2, 9], 64, 40, 16),
        layer([9], 40, 19, 64),
        layer([7], 21, 5, 16),
        layer([], 21, 5, 16),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_blocks_of_small_reals(tmp_path):
    graph = """(float8e4m3fn[2,16] table, int64[1] i, float[2,1] scales) => (float[1,16] y) {
      y = com.microsoft.GatherBlockQuantized<block_size = 16>(table, i, scales) }"""
    case = Case("gather", graph, [[[1] * 16, [-0.5] * 16], [1], [[10], [3]]], [[[-1.5] * 16]])
    assert faults(case.write(tmp_path), "--no-fallback") == {}


ROW, GRID = codes(1, 16), grid(0.5)
REFUSALS = {
    "a scale must have one element": node("QLinearSigmoid", ROW, normal(16), None, *GRID),
    "followed by its scale and zero point": node("QLinearConcat", *GRID, ROW, GRID[0], axis=0),
    "y_scale goes with a y_zero_point": node("QGemm", ROW, *GRID, ROW, *GRID, None, 1.0, transB=1),
    "B must have 16 elements, but has 15": node(
        "MatMulBnb4", normal(16), codes(15), normal(2), K=16, N=2, block_size=16, quant_type=1
    ),
    "absmax must have 2 elements, but has 1": node(
        "MatMulBnb4", normal(16), codes(16), normal(1), K=16, N=2, block_size=16, quant_type=1
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_named(tmp_path, message):
    assert message in refusal(tmp_path, REFUSALS[message])
