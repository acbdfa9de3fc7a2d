"""Inputs that would lead outside a tensor are refused when the model is called."""

import pytest

import numpy as np
from single_node import Node, normal, refusal

IMAGE, STEPS, WEIGHTS, TABLE = normal(1, 2, 4, 4), normal(3, 1, 2), normal(1, 2, 2), normal(4, 1)
BOXES, TOKEN, PAST = normal(1, 3, 4), normal(1, 1, 8), normal(1, 1, 2, 8)
GROUPS = {"num_heads": 1, "kv_num_heads": 1, "outputs": 3}

REFUSALS = {
    "a scale must be positive": Node("Resize", IMAGE, None, [1, 1, np.nan, 1]),
    "has a negative size or is too large": Node("Resize", IMAGE, None, [1, 1, 1e30, 1]),
    "an empty axis cannot be resized to 3": Node("Resize", normal(0), None, None, [3]),
    "the grid must have the shape [1, 2, 2, 2], but has [1, 2, 2, 3]": Node("GridSample", IMAGE, normal(1, 2, 2, 3)),
    "region 0 is of image 1, but there are 1": Node("RoiAlign", IMAGE, normal(1, 4), [1]),
    "a corner of region 0 is out of range": Node("RoiAlign", IMAGE, [[0, 0, 1e30, 1]], [0]),
    "the weights must have the shape [2, 1, 2, 2], but has [3, 1, 2, 2]": Node(
        "ConvTranspose", IMAGE, normal(3, 1, 2, 2)
    ),
    "the input must have the shape [1, 4, 4], but has [1, 4, 3]": Node("Col2Im", normal(1, 4, 3), [3, 3], [2, 2]),
    "index 4 is out of range for an axis of size 4": Node(
        "MaxUnpool", normal(1, 1, 2), [[[0, 4]]], kernel_shape=[2], strides=[2]
    ),
    "a length of 4 is not from 0 to 3": Node("RNN", STEPS, WEIGHTS, WEIGHTS, None, np.int32([4]), hidden_size=2),
    "W must have the shape [1, 6, 2], but has [1, 2, 2]": Node("GRU", STEPS, WEIGHTS, WEIGHTS, hidden_size=2),
    "a length of -1 is not from 0 to 3": Node("ReverseSequence", STEPS, [-1]),
    "K is 5, but the axis has size 4": Node("TopK", IMAGE, [5], outputs=2),
    "index 2 is out of range for an axis of size 2": Node("Compress", normal(2), [True] * 3),
    "the scores must have the shape [1, 1, 3], but has [1, 1, 2]": Node(
        "NonMaxSuppression", BOXES, normal(1, 1, 2), [1]
    ),
    "index -4 is out of range for an axis of size 3": Node("ScatterND", normal(3), [[-4]], [1.0]),
    "the updates must have the shape [2], but has [1]": Node("ScatterElements", normal(3), [0, 1], [1.0]),
    "a write index of 2 is not from 0 to 1": Node("TensorScatter", normal(1, 3), normal(1, 2), [2], axis=1),
    "the shapes [3] and [2] do not broadcast": Node("Einsum", normal(3), normal(2), equation="i,i"),
    "the input must have the shape [3, 3], but has [2, 3]": Node("Det", normal(2, 3)),
    "the length of the transform must be positive, but is 0": Node("DFT", STEPS, 0),
    "a frame of 9 does not fit a signal of 4": Node("STFT", normal(1, 4, 1), 1, normal(9)),
    "from 0 to half of the sample rate": Node("MelWeightMatrix", 4, 16, 8000, 0.0, 7000.0),
    "a position of 4 is not from 0 to 3": Node("com.microsoft.RotaryEmbedding", TOKEN, [[4]], TABLE, TABLE),
    "a last position of 3 is not from 0 to 2": Node(
        "com.microsoft.GroupQueryAttention", TOKEN, TOKEN, TOKEN, PAST, PAST, np.int32([3]), np.int32(3), **GROUPS
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_named(tmp_path, message):
    assert message in refusal(tmp_path, REFUSALS[message])
