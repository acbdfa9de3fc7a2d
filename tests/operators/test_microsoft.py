"""The operators of com.microsoft against ONNX Runtime, which defines them."""

import pytest
from onnx import TensorProto, helper

import numpy as np
from single_node import Node, normal, whole, wrong_answers
from single_node import microsoft as node


def test_activations_and_norms(tmp_path):
    x, row = normal(2, 3, 19), normal(19)
    plain = node("SkipLayerNormalization", x, x[0], row, -row, row)
    total = x + x[0] + row
    deviation = total.std(-1, keepdims=True)
    nodes = [
        node("Gelu", x),
        node("BiasGelu", x, row),
        node("FastGelu", x),
        node("FastGelu", x, row),
        node("QuickGelu", x, alpha=1.5),
        Node("SimplifiedLayerNormalization", x, row, epsilon=0.1, outputs=2),
        node("SkipSimplifiedLayerNormalization", x, -2 * x, row, row),
        node("SkipSimplifiedLayerNormalization", np.float16(x), np.float16(x), np.float16(row)),
        node(
            "SkipLayerNormalization",
            x,
            x[0],
            row,
            -row,
            row,
            expect=[*plain.observe(), total.mean(-1, keepdims=True), 1 / deviation, total],
        ),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_rotary_embedding(tmp_path):
    positions, tables = whole(0, 9, 2, 3), (normal(9, 4), normal(9, 4))
    nodes = [
        node("RotaryEmbedding", normal(2, 3, 16), positions, *tables),
        node("RotaryEmbedding", normal(2, 5, 3, 8), [4], *tables, interleaved=1),
        node("RotaryEmbedding", normal(2, 3, 24), positions, *tables, num_heads=2, rotary_embedding_dim=8),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_attention(tmp_path):
    x, weights, bias = normal(2, 5, 6), normal(6, 24) / 2, normal(24)
    masks = (
        None,
        np.int32([5, 2]),
        np.int32([5, 4, 1, 0]),
        whole(0, 2, 2, 5, dtype=np.int32) | np.int32([1, 0, 0, 0, 0]),
    )
    nodes = [node("Attention", x, weights, bias, mask, num_heads=2) for mask in masks]
    nodes += [
        node("Attention", x, weights, bias, None, normal(2, 2, 2, 3, 4), num_heads=2, unidirectional=1, outputs=2),
        node(
            "Attention",
            x,
            weights,
            bias,
            None,
            None,
            normal(1, 2, 5, 5),
            num_heads=2,
            qkv_hidden_sizes=[6, 6, 12],
            scale=0.3,
        ),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_multi_head_attention(tmp_path):
    q, k, v, pasts = normal(2, 3, 8), normal(2, 3, 8), normal(2, 3, 8), (normal(2, 2, 4, 4), normal(2, 2, 4, 4))
    mask = whole(0, 2, 2, 3, 3, dtype=np.int32) | np.int32([1, 0, 0])
    apart = node("MultiHeadAttention", q, k, v, num_heads=2).observe()
    packed = np.stack([x.reshape(2, 3, 2, 4) for x in (q, k, v)], 3)
    nodes = [
        node("MultiHeadAttention", q, normal(2, 20, 8), normal(2, 20, 6), normal(22), np.int32([20, 7]), num_heads=2),
        node("MultiHeadAttention", q, k, v, None, mask, normal(2, 1, 3, 3), num_heads=2),
        node("MultiHeadAttention", q, k, v, None, None, None, *pasts, num_heads=2, unidirectional=1, outputs=3),
        node("MultiHeadAttention", q, *pasts, normal(24), num_heads=2),
        node("MultiHeadAttention", packed, num_heads=2, expect=apart),
        node("MultiHeadAttention", q, packed[:, :, :, 1:], num_heads=2, expect=apart),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def grouped(length, held, totals, *rest, is_packed=False, outputs=3, **attributes):
    batch = len(totals)
    operands = [normal(batch, length, heads * 16) for heads in (4, 2, 2)]
    if is_packed:
        operands = [np.concatenate(operands, 2), None, None]
    pasts = [None if held is None else normal(batch, 2, held, 16) for _ in range(2)]
    lengths = np.int32(totals) - 1, np.int32(max(totals))
    return node(
        "GroupQueryAttention",
        *operands,
        *pasts,
        *lengths,
        *rest,
        num_heads=4,
        kv_num_heads=2,
        outputs=outputs,
        **attributes,
    )


def test_group_query_attention(tmp_path):
    tables = normal(30, 8), normal(30, 8)
    nodes = [
        grouped(5, None, [5, 5]),
        grouped(5, 0, [5], *tables, do_rotary=1, is_packed=True),
        grouped(1, 20, [21, 9], *tables, do_rotary=1, rotary_interleaved=1),
        grouped(1, 20, [7, 3], softcap=2.0, scale=0.5),
        grouped(3, 6, [9], local_window_size=4, smooth_softmax=1),
        grouped(3, 6, [9], *tables, [[3, 1, 8]], normal(1, 4, 3, 9), normal(4), do_rotary=1, qk_output=2, outputs=4),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def step(query, key, value, pasts, *rest, total, **options):
    lengths = np.int32([total - 1]), np.int32(total)
    return node(
        "GroupQueryAttention", query, key, value, *pasts, *lengths, *rest, num_heads=4, kv_num_heads=2, **options
    )


def test_group_query_attention_with_no_cache_of_its_own(tmp_path):
    q, k, v, none, tables = (
        normal(1, 3, 64),
        normal(1, 3, 32),
        normal(1, 3, 32),
        normal(1, 0, 32),
        (normal(9, 8), normal(9, 8)),
    )
    first = step(q, k, v, [None] * 2, total=3, outputs=3).observe()
    later = step(q, k, v, normal(2, 1, 2, 4, 16), *tables, total=7, do_rotary=1, outputs=3).observe()
    room = [(0, 0)] * 3 + [(0, 2), (0, 0)]
    nodes = [
        step(q, k, v, [None] * 2, total=3, expect=first[:1]),
        step(q, none, none, first[1:], total=3, expect=first),
        step(
            q,
            none,
            none,
            np.pad(first[1:], room, constant_values=7),
            total=3,
            expect=[first[0], *np.pad(first[1:], room)],
        ),
        step(q, none, none, later[1:], *tables, total=7, do_rotary=1, expect=later),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


@pytest.mark.parametrize(("bits", "kind"), [(8, "PER_TENSOR"), (8, "PER_CHANNEL"), (4, "PER_CHANNEL")])
def test_group_query_attention_with_a_quantized_cache(tmp_path, bits, kind):
    most, q, fresh = 2 ** (bits - 1), normal(1, 1, 64), normal(2, 1, 2, 1, 16)
    scales = (1 + np.abs(normal(2, 1, 2, 1, 16) if kind == "PER_CHANNEL" else normal(2, 1, 1, 1, 1))) / most
    codes = np.concatenate(
        [whole(-most, most, 2, 1, 2, 4, 16), np.int64(np.rint(fresh / scales).clip(-most, most - 1))], 3
    )
    reals = np.float32(codes * scales)
    y = step(q, *reals[..., 4, :].reshape(2, 1, 1, 32), reals[..., :4, :], total=5, outputs=3).observe()[0]
    cache = np.int8(codes) if bits == 8 else np.uint8((codes[..., ::2] + 8) | ((codes[..., 1::2] + 8) << 4))
    options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits, "expect": [y, *cache]}
    quantized = step(q, *fresh.reshape(2, 1, 1, 32), cache[..., :4, :], *[None] * 5, *scales, total=5, **options)
    assert wrong_answers(tmp_path, [quantized]) == {}


def test_gather_block_quantized(tmp_path):
    data, indices = whole(0, 256, 7, 32, dtype=np.uint8), whole(-7, 7, 2, 3)
    nibbles = whole(-8, 8, 32, 7).astype(helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
    scales, points = normal(2, 7), nibbles[:2]
    decoded = (np.float32(nibbles) - np.float32(points).repeat(16, 0)) * scales.repeat(16, 0)
    across = {"block_size": 16, "gather_axis": 1, "quantize_axis": 0}
    nodes = [
        node("GatherBlockQuantized", nibbles, indices, scales, points, expect=[decoded[:, indices]], **across),
        node("GatherBlockQuantized", data, indices, normal(7, 4), block_size=16),
        node("GatherBlockQuantized", data, indices, normal(7, 4), data[:, :2], block_size=16),
        node("GatherBlockQuantized", data, indices, normal(7, 2), data[:, :2], block_size=16, bits=8),
    ]
    assert wrong_answers(tmp_path, nodes) == {}
