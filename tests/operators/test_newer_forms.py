"""Nodes that a newer ONNX Runtime may define, and spellings that only ONNX Runtime allows."""

import pytest

import numpy as np
from case_writer import Case
from programs import clew, faults
from single_node import Node, normal, refusal, wrong_answers

X, ROW = normal(1, 1, 8), normal(8)
LENGTHS = np.int32([1]), np.int32(2)
HEADS = {"num_heads": 1, "kv_num_heads": 1}
NOT_KNOWN = "it has an attribute, an input or a type that Clew does not know"


def grouped(*rest, past=X[None], outputs=3, **attributes):
    inputs = X, X, X, past, past, *LENGTHS, *rest
    return Node("com.microsoft.GroupQueryAttention", *inputs, outputs=outputs, **HEADS, **attributes)


def low_bit_product(**attributes):
    inputs = normal(1, 16), np.zeros((1, 1, 8), np.uint8), normal(1)
    return Node("com.microsoft.MatMulNBits", *inputs, K=16, N=1, block_size=16, **attributes)


MISFITS = {
    "attribute": Node("com.microsoft.Gelu", X, sharpness=2.0),
    "kind_of_attribute": Node("com.microsoft.QuickGelu", X, alpha=[1.0, 2.0]),
    "idle_attribute_at_work": low_bit_product(weight_prepacked=1),
    "input": grouped(*[None] * 7, ROW, ROW),
    "type": grouped(past=np.int16(X[None])),
    "too_many_outputs": grouped(outputs=5),
}


@pytest.mark.parametrize("name", MISFITS)
def test_a_node_that_does_not_fit_its_schema_loads_and_is_not_lowered(tmp_path, name):
    assert NOT_KNOWN in refusal(tmp_path, MISFITS[name])
    assert MISFITS[name].op in clew("show", tmp_path / "case/model.onnx").stdout


def test_a_type_that_does_not_fit_inside_a_function(tmp_path):
    graph = """(int32[1] x) => (int32[1] y) { y = com.microsoft.Outer(x) }
      <domain: "com.microsoft", opset_import: ["com.microsoft": 1]> Outer (v) => (r) { r = com.microsoft.Gelu(v) }"""
    assert NOT_KNOWN in faults(Case("call", graph, [[1]], [[1]]).write(tmp_path), "--no-fallback")["call"]


def test_spellings_that_onnx_runtime_accepts(tmp_path):
    image, boxes = normal(1, 1, 6, 6), np.float32([[1, 1, 4, 5]])
    nodes = [
        Node("Conv", image, normal(1, 1, 3, 3), auto_pad="", pads=[1, 1, 1, 1]),
        Node("LpPool", image, auto_pad="", kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        Node("RoiAlign", image, boxes, [0], mode="AVG", coordinate_transformation_mode=""),
        Node("Resize", image, None, [1, 1, 0.7, 1.7], nearest_mode=""),
        Node("ScatterND", ROW, [[1]], [5.0], reduction=""),
        Node("GRU", X, normal(1, 6, 8), normal(1, 6, 2), hidden_size=2, activations=["sigmoid", "TANH"]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}
