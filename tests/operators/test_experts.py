"""Mixtures of experts."""

import pytest

import numpy as np
from single_node import microsoft as node
from single_node import normal, refusal, whole, wrong_answers

EXPERTS, SIZE, INNER = 5, 32, 48
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_alpha": 1.7, "activation_beta": 1.0}


def layer(width, depth):
    return normal(EXPERTS, width, depth) / depth, normal(EXPERTS, width)


def tokens(*shape):
    return normal(*shape, SIZE), normal(int(np.prod(shape)), EXPERTS)


def test_against_onnx_runtime(tmp_path):
    up, down = layer(INNER, SIZE), layer(SIZE, INNER)
    older = up[0].reshape(EXPERTS, SIZE, INNER), None, down[0].reshape(EXPERTS, INNER, SIZE)
    nodes = [
        node("MoE", *tokens(1), *up, *down),
        node("MoE", *tokens(2, 17), *up, *down, k=2, activation_type="gelu", normalize_routing_weights=1),
        node("MoE", *tokens(3), *older, k=EXPERTS, activation_type="silu"),
        node("MoE", normal(2, SIZE), np.zeros((2, EXPERTS), np.float32), *up, *down, k=2, activation_type="identity"),
        node("MoE", *tokens(9), *layer(2 * INNER, SIZE), *down, k=3, swiglu_limit=0.8, **SWIGLU),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_every_form_of_a_gate(tmp_path):
    given, gate, linear, down = tokens(9), layer(INNER, SIZE), layer(INNER, SIZE), layer(SIZE, INNER)
    halves = [np.concatenate(pair, 1) for pair in zip(gate, linear, strict=True)]
    woven = [x[:, np.arange(2 * INNER).reshape(2, -1).T.ravel()] for x in halves]
    y = node("MoE", *given, *woven, *down, k=2, activation_type="swiglu", swiglu_fusion=1).observe()
    nodes = [
        node("MoE", *given, *halves, *down, k=2, activation_type="swiglu", swiglu_fusion=2, expect=y),
        node("MoE", *given, *gate, *down, *linear, k=2, activation_type="swiglu", expect=y),
        node("MoE", *given, *gate, *down, *linear, k=2, activation_type="silu", expect=y),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def packed(codes, bits):
    count = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % count)])
    return np.uint8(sum(codes[..., i::count] << (bits * i) for i in range(count)))


def quantized_layer(width, depth, bits, block, has_zeros):
    """Its codes, scales and zero points, and the weights that they stand for."""
    shape = EXPERTS, width, depth // (block or depth)
    codes, scales = whole(0, 2**bits, EXPERTS, width, depth), normal(*shape) / 2**bits / 4
    zeros = whole(0, 2**bits, *shape) if has_zeros else np.full(shape, 2 ** (bits - 1))
    weights = np.float32((codes - zeros.repeat(block or depth, 2)) * scales.repeat(block or depth, 2))
    if not block:
        scales, zeros = scales[..., 0], zeros[..., 0]
    return packed(codes, bits), scales, packed(zeros, bits) if has_zeros else None, weights


@pytest.mark.parametrize(("bits", "block", "has_zeros"), [(4, 0, False), (4, 16, True), (8, 0, True), (2, 16, False)])
def test_quantized_experts(tmp_path, bits, block, has_zeros):
    up, down = (quantized_layer(*shape, bits, block, has_zeros) for shape in ((2 * INNER, SIZE), (SIZE, INNER)))
    given, bias = tokens(14), normal(EXPERTS, SIZE)
    y = node("MoE", *given, up[3], None, down[3], bias, k=2, normalize_routing_weights=1, **SWIGLU).observe()
    inputs = *given, *up[:2], None, *down[:2], bias, None, None, None, up[2], down[2]
    mixture = node("QMoE", *inputs, k=2, expert_weight_bits=bits, block_size=block or None, expect=y, **SWIGLU)
    assert wrong_answers(tmp_path, [mixture]) == {}


REFUSALS = {
    "k is 6, but there are 5 experts": node("MoE", *tokens(2), *layer(INNER, SIZE), *layer(SIZE, INNER), k=6),
    "fc1 must have 48 rows of 32 weights": node("MoE", *tokens(2), *layer(SIZE, SIZE), *layer(SIZE, INNER)),
    "router_probs must have the shape [2, 5]": node(
        "MoE", normal(2, SIZE), normal(3, EXPERTS), *layer(INNER, SIZE), *layer(SIZE, INNER)
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_named(tmp_path, message):
    assert message in refusal(tmp_path, REFUSALS[message])
