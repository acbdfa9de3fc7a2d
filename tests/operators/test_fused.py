"""What ONNX Runtime's optimisers fuse. The operators that it runs only on a GPU are checked by their parts."""

from itertools import product

import numpy as np
from single_node import Node, normal, refusal, whole, wrong_answers
from single_node import microsoft as node


def test_products(tmp_path):
    a, b, bias = normal(3, 5), normal(4, 5), normal(4)
    activations = {
        "Relu": {},
        "Softsign": {},
        "LeakyRelu": {"activation_alpha": 0.3},
        "HardSigmoid": {"activation_alpha": 0.3, "activation_beta": 0.4},
        "Selu": {"activation_alpha": 1.3, "activation_gamma": 0.7},
    }
    nodes = [
        node("FusedGemm", a, b, bias, transB=1, beta=0.5, activation=name, **rest) for name, rest in activations.items()
    ]
    nodes += [
        node(
            "FusedMatMul",
            normal(3, 3, 3, 3),
            normal(3, 3, 3, 3),
            transA=x,
            transB=1 - x,
            transBatchA=y,
            transBatchB=z,
            alpha=0.3,
        )
        for x, y, z in product((0, 1), repeat=3)
    ]
    nodes += [
        node("FusedMatMul", a[0], normal(2, 4, 5), transA=1, transB=1),
        node("TransposeMatMul", a, b, transB=1),
        node("GemmFastGelu", a, b.T.copy(), bias, expect=node("FastGelu", a @ b.T, bias).observe()),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_convolutions(tmp_path):
    x, w, bias, last = normal(2, 4, 6, 5), normal(6, 2, 3, 2), normal(6), (0, 2, 3, 1)
    plain = Node("Conv", x, w, bias, group=2).observe()[0]
    nodes = [
        node("FusedConv", x, w, bias, group=2, activation="Clip", activation_params=[-0.5, 1.0], pads=[1, 0, 1, 1]),
        node("FusedConv", x, w, None, normal(*plain.shape), group=2, activation="LeakyRelu", activation_params=[0.2]),
        node("FusedConv", x, w, bias, plain, group=2),
        node("NhwcConv", x.transpose(last), w.transpose(last), bias, group=2, expect=[plain.transpose(last)]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_layers_of_diffusion_models(tmp_path):
    x, gamma, beta, skip = normal(2, 3, 4, 6), normal(6), normal(6), normal(2, 6)
    total = x + skip[:, None, None] + beta

    def normalised(image):
        return Node("GroupNormalization", image.transpose(0, 3, 1, 2), gamma, beta, num_groups=2).observe()[0]

    y, z = normalised(x), normalised(total).transpose(0, 2, 3, 1)
    nodes = [
        node("GroupNorm", x.transpose(0, 3, 1, 2), gamma, beta, groups=2, activation=0, channels_last=0, expect=[y]),
        node("SkipGroupNorm", x, gamma, beta, skip, beta, groups=2, activation=1, expect=[z / (1 + np.exp(-z)), total]),
        node("BiasAdd", x, beta, total, expect=[x + beta + total]),
        node("BiasSplitGelu", x, beta, expect=[(x + beta)[..., :3] * node("Gelu", (x + beta)[..., 3:]).observe()[0]]),
    ]
    for is_inner, bias in enumerate((normal(1, 3, 4, 6), normal(2, 1, 4, 6))):
        powers = np.exp(x + bias)
        shares = powers / powers.sum((2, 3), keepdims=True)
        nodes.append(node("BiasSoftmax", x, bias, axis=2, is_inner_broadcast=is_inner, expect=[shares]))
    assert wrong_answers(tmp_path, nodes) == {}


def test_embeddings(tmp_path):
    ids, mask = whole(0, 9, 2, 5, dtype=np.int32), np.int32([[1] * 5, [1, 1, 0, 0, 0]])
    words, places, segments, norm = normal(9, 20), normal(9, 20), normal(2, 20), (normal(20), normal(20))
    halves = [np.float16(x) for x in (words, places, segments, *norm)]
    y, lengths = node("EmbedLayerNormalization", ids, mask, *map(np.float32, halves), mask, outputs=2).observe()
    nodes = [
        node("EmbedLayerNormalization", ids, mask, words, places, segments, *norm, mask, ids[:1], outputs=3),
        node("EmbedLayerNormalization", ids, None, words, places, None, *norm, epsilon=0.5, outputs=2),
        node("EmbedLayerNormalization", ids, mask, *halves, mask, expect=[np.float16(y), lengths]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_an_embedding_outside_its_table_is_refused(tmp_path):
    inputs = np.int32([[0, 1, 2]]), None, normal(3, 4), normal(2, 4), None, normal(4), normal(4)
    assert "a position of 2 is not from 0 to 1" in refusal(tmp_path, node("EmbedLayerNormalization", *inputs))


def test_relative_position_bias(tmp_path):
    table, ahead = normal(3, 32), np.arange(140) - np.arange(140)[:, None]
    # Where T5's buckets start, for 16 and for 32 of them.
    both_ways = [*range(1, 9), 12, 16, 23, 32, 46, 64, 91]
    one_way = [*range(1, 17), 19, 21, 24, 27, 31, 35, 40, 46, 52, 59, 67, 77, 87, 99, 113]
    buckets = np.digitize(-ahead, one_way), np.digitize(abs(ahead), both_ways) + 16 * (ahead > 0)
    nodes = [
        node(
            "RelativePositionBias",
            table.reshape(32, 3),
            140,
            140,
            max_distance=128,
            is_bidirectional=i,
            expect=[table[None][:, :, each]],
        )
        for i, each in enumerate(buckets)
    ]
    assert wrong_answers(tmp_path, nodes) == {}
