"""Operators that sort, search and scatter, and those of linear algebra, with fixed and with run-time sizes."""

from itertools import product

import numpy as np
from single_node import Node, normal, rng, whole, wrong_answers


def test_top_k(tmp_path):
    x = np.float32(whole(-9, 9, 3, 70, 4))
    nodes = [Node("TopK", x, [k], axis=1, largest=most, outputs=2) for k, most in product((0, 1, 7, 70), (0, 1))]
    long = [normal(2, 300), np.float64(normal(2, 300)), whole(-(2**40), 2**40, 2, 300), np.int32(whole(-5, 5, 2, 300))]
    nodes += [Node("TopK", y, [k], largest=most, outputs=2) for y, k, most in product(long, (3, 250), (0, 1))]
    odd = np.float32([0.0, np.nan, -np.inf, -0.0, np.inf])
    nodes += [
        Node("TopK", odd, [5], expect=[odd[[1, 4, 0, 3, 2]], [1, 4, 0, 3, 2]]),
        Node("TopK", np.uint64([1, 2**63 + 1, 5]), [2], expect=[np.uint64([2**63 + 1, 5]), [1, 2]]),
        Node("TopK", np.float16([1, -2, 5]), [2], largest=0, expect=[np.float16([-2, 1]), [1, 0]]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_transpositions(tmp_path):
    nodes = [Node("Transpose", normal(rows, columns)) for rows, columns in product((4, 16, 37), (5, 8, 67))]
    nodes += [
        Node("Transpose", kind(whole(0, 99, 2, 70, 35)), perm=[0, 2, 1]) for kind in (np.uint8, np.float16, np.int64)
    ]
    nodes.append(Node("Gemm", normal(70, 45), normal(83, 45), transB=1))
    assert wrong_answers(tmp_path, nodes) == {}


def test_results_whose_size_depends_on_the_data(tmp_path):
    x = np.float32(whole(0, 2, 2, 40, 2))
    nodes = [Node("Unique", x, axis=1, sorted=order, outputs=4) for order in (0, 1)]
    nodes += [Node("Unique", whole(-20, 20, 9, 11), sorted=order, outputs=4) for order in (0, 1)]
    none = whole(0, 1, 0)
    nodes += [
        Node("Unique", normal(0), expect=[normal(0), none, none, none]),
        Node("Unique", [True, False, True], expect=[[False, True], [1, 0], [1, 0, 1], [1, 2]]),
        Node("NonZero", x),
        Node("NonZero", x > 1),
        Node("NonZero", 3.0, expect=[whole(0, 1, 0, 1)]),
        Node("Compress", x, normal(33) > 0, axis=1),
        Node("Compress", x, normal(50) > 0),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_non_max_suppression(tmp_path):
    boxes, scores = np.float32(rng.uniform(0, 9, (2, 200, 4))), normal(2, 3, 200)
    nodes = [
        Node("NonMaxSuppression", boxes, scores, [most], [0.3], least, center_point_box=centred)
        for most, least, centred in ((5, [0.5], 0), (2**62, None, 1), (0, None, 0), (9, [99.0], 0))
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_scatters(tmp_path):
    x, tuples = normal(5, 6, 19), whole(-5, 5, 2, 9, 2)
    nodes = []
    for how in ("add", "mul", "min", "max"):
        nodes.append(Node("ScatterElements", x, whole(-6, 6, 4, 9, 3), normal(4, 9, 3), axis=1, reduction=how))
        nodes.append(Node("ScatterND", x, tuples, normal(2, 9, 19), reduction=how))
    cache = np.int8([[1, 2, 3], [4, 5, 6]])
    nodes += [
        Node("ScatterND", x, tuples[:, :0], normal(2, 0, 19), expect=[x]),
        Node(
            "TensorScatter",
            x,
            -x[..., :18],
            [18] * 5,
            axis=2,
            mode="circular",
            expect=[np.dstack([-x[..., 1:18], x[..., 17:18], -x[..., :1]])],
        ),
        Node("ScatterElements", [False, True], [0, 1], [True, False], reduction="add", expect=[[True, True]]),
        Node("ScatterElements", np.float16([1, 2]), [1], np.float16([3]), reduction="mul", expect=[np.float16([1, 6])]),
        Node(
            "TensorScatter",
            cache,
            -cache[:, :2],
            [5, 0],
            axis=1,
            mode="circular",
            expect=[np.int8([[-2, 2, -1], [-4, -5, 6]])],
        ),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_einsum(tmp_path):
    shapes = {
        "bhid,bhjd->bhij": [(2, 3, 5, 17), (2, 3, 19, 17)],
        "...ij,...jk": [(2, 1, 3, 4), (5, 4, 6)],
        "i...i": [(4, 2, 3, 4)],
        "ab,cd,bc->da": [(2, 3), (4, 5), (3, 4)],
        "ij,k->": [(3, 4), (5,)],
        "bA": [(2, 3)],
        ",i->i": [(), (3,)],
        "ij,jk": [(2, 0), (0, 3)],
    }
    operands = {equation: [whole(-5, 5, *shape) for shape in each] for equation, each in shapes.items()}
    nodes = [Node("Einsum", *xs, equation=text, expect=[np.einsum(text, *xs)]) for text, xs in operands.items()]
    assert wrong_answers(tmp_path, nodes) == {}


def test_matrices(tmp_path):
    nodes = [Node("Det", x, expect=[np.linalg.det(x)]) for x in (normal(2, 3, 7, 7), normal(1, 1), normal(2, 0, 0))]
    nodes += [
        Node("Det", [[[0.0, 1], [0, 2]], [[0, 1], [1, 0]]], expect=[[0.0, -1]]),
        Node("EyeLike", normal(3, 20), k=2, dtype=7),
        Node("BitCast", [1.0], to=6, expect=[np.int32([0x3F800000])]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}
