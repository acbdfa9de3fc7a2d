"""Operators whose definitions in ONNX, as other operators, go wrong at the edges."""

from itertools import product

import numpy as np
from single_node import Node, normal, refusal, wrong_answers


def test_affine_grids(tmp_path):
    sizes = ([1, 3, 4, 5], [2, 1, 3, 2], [1, 1, 2, 3, 4])
    nodes = [
        Node("AffineGrid", normal(size[0], len(size) - 2, len(size) - 1), size, align_corners=aligns)
        for size, aligns in product(sizes, (0, 1))
    ]
    identity = np.float32([np.eye(2, 3)])
    nodes.append(Node("AffineGrid", identity, [1, 1, 1, 2], align_corners=1, expect=[[[[[-1.0, -1], [1, -1]]]]]))
    assert wrong_answers(tmp_path, nodes) == {}


def test_a_large_mean_does_not_cancel_the_variance(tmp_path):
    signs = np.float32([1, -1] * 16).reshape(1, 4, 2, 4)
    nodes = [
        Node("GroupNormalization", signs + 3000, [2.0] * 4, [1.0] * 4, num_groups=2, expect=[2 * signs + 1]),
        Node("MeanVarianceNormalization", signs + 3000, expect=[signs]),
        Node("GroupNormalization", normal(2, 6, 5), normal(6), normal(6), num_groups=3),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_arithmetic_is_wide_enough(tmp_path):
    count = 2**20
    nodes = [
        Node("Shrink", np.int32([19, -19, 0]), bias=1.5, expect=[np.int32([17, -17, 0])]),
        Node("CumSum", np.full(count, 0.1, np.float32), 0, expect=[np.float32(np.arange(1, count + 1) / 10)]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_a_range_that_overflows_is_refused(tmp_path):
    assert "is too wide" in refusal(tmp_path, Node("Range", -(2**63), 2**63 - 1, 2**62))
