"""Operators on images, with fixed and with run-time sizes."""

from itertools import product

import numpy as np
from single_node import Node, normal, rng, whole, wrong_answers

GRIDS = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric", "align_corners")


def test_resize(tmp_path):
    x = normal(2, 3, 7, 20)
    nodes = [
        Node("Resize", x, None, None, [2, 3, 17, 9], mode=mode, coordinate_transformation_mode=grid)
        for mode, grid in product(("linear", "cubic"), GRIDS)
    ]
    nodes += [
        Node("Resize", x, None, [1, 1, 2, 0.7], nearest_mode=rounding, coordinate_transformation_mode=grid)
        for rounding, grid in product(("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"), GRIDS[::3])
    ]
    nodes += [
        Node("Resize", x, None, [1, 1, 1.6, 0.3], mode=mode, antialias=1, exclude_outside=excludes)
        for mode, excludes in product(("linear", "cubic"), (0, 1))
    ]
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    nodes += [
        Node("Resize", x, [0, 0, 0.1, -0.2, 1, 1, 0.9, 1.3], None, [2, 3, 5, 19], mode="linear", **crop),
        Node("Resize", x, None, None, [5, 9], axes=[2, 3], keep_aspect_ratio_policy="not_smaller", mode="linear"),
        Node("Resize", normal(1, 5, 6, 3), None, [1, 2, 1.5, 1], mode="linear"),
        Node("Resize", normal(1, 2, 3, 4, 5), None, [1.0, 1, 2, 2, 2], mode="linear"),
        Node("Resize", whole(0, 256, 1, 2, 3, 4, dtype=np.uint8), None, None, [1, 2, 7, 33]),
        Node("Resize", normal(0, 3, 4, 4), None, [1.0, 1, 2, 2], expect=[normal(0, 3, 8, 8)]),
        Node("Resize", np.uint8([0, 255]), None, [2.0], mode="cubic", expect=[np.uint8([0, 58, 197, 255])]),
        Node("Resize", np.float16([0, 4]), None, [2.0], mode="linear", expect=[np.float16([0, 1, 3, 4])]),
        Node("Resize", [2**62 + 1, 3], None, [2.0], expect=[[2**62 + 1, 2**62 + 1, 3, 3]]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_grid_sample(tmp_path):
    x, grid = normal(2, 5, 6, 7), normal(2, 3, 19, 2)
    nodes = [
        Node("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=aligns)
        for mode, padding, aligns in product(("linear", "nearest"), ("zeros", "border", "reflection"), (0, 1))
    ]
    nodes += [
        Node("GridSample", x, grid, mode="cubic"),
        Node("GridSample", normal(1, 2, 3, 4, 5), normal(1, 2, 3, 2, 3)),
        Node("GridSample", [[[1.0, 2]]], [[[1e30], [-1e30], [np.inf], [np.nan], [0]]], expect=[[[[0, 0, 0, 0, 1.5]]]]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_transposed_windows(tmp_path):
    x = normal(2, 6, 5, 9)
    nodes = [
        Node("ConvTranspose", x, normal(6, 20, 3, 3), normal(20), strides=[2, 2], pads=[1] * 4, output_padding=[1, 1]),
        Node("ConvTranspose", x, normal(6, 17, 2, 2), strides=[2, 2]),
        Node("ConvTranspose", x, normal(6, 2, 3, 2), normal(6), group=3, strides=[2, 3], dilations=[2, 1]),
        Node("ConvTranspose", x, normal(6, 1, 4, 4), group=6, strides=[2, 2], auto_pad="SAME_LOWER"),
        Node("ConvTranspose", x, normal(6, 2, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER"),
        Node("ConvTranspose", x, normal(6, 2, 3, 3), strides=[2, 2], output_shape=[10, 18]),
        Node("ConvTranspose", normal(1, 8, 37), normal(8, 4, 16), strides=[8], pads=[4, 4]),
        Node("ConvTranspose", normal(1, 2, 3, 2, 3), normal(2, 3, 2, 3, 2), strides=[1, 2, 2]),
        Node("ConvTranspose", [[[np.inf, 1]]], [[[1.0, 1, 1]]], strides=[2], expect=[[[[np.inf] * 3 + [1, 1]]]]),
        Node("Col2Im", normal(2, 12, 15), [7, 6], [3, 2], strides=[2, 1], pads=[1, 0, 1, 1], dilations=[2, 2]),
        Node("MaxUnpool", normal(1, 2, 2), [[[1, 2], [4, 7]]], kernel_shape=[2], strides=[2]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_deformable_convolution_with_whole_offsets_is_a_shifted_convolution(tmp_path):
    x, weights, bias = normal(2, 4, 6, 7), normal(6, 2, 2, 3), normal(6)
    offsets = np.zeros((2, 24, 3, 5), np.float32)
    offsets[:, 1::2] = 1
    shifted = np.pad(x[..., 1:], [(0, 0)] * 3 + [(0, 1)])
    shared = {"group": 2, "strides": [2, 1]}
    expect = Node("Conv", shifted * np.float32(0.5), weights, bias, **shared).observe()
    mask = np.full((2, 12, 3, 5), 0.5, np.float32)
    node = Node("DeformConv", x, weights, offsets, bias, mask, offset_group=2, expect=expect, **shared)
    assert wrong_answers(tmp_path, [node]) == {}


def test_regions(tmp_path):
    x, images = normal(2, 5, 12, 15), whole(0, 2, 9)
    corners = np.float32(rng.uniform(-4, 20, (9, 2)))
    boxes = np.hstack([corners, corners + np.float32(rng.uniform(0, 25, (9, 2)))])
    nodes = [
        Node(
            "RoiAlign",
            x,
            boxes,
            images,
            output_height=3,
            output_width=2,
            spatial_scale=0.5,
            sampling_ratio=ratio,
            coordinate_transformation_mode=grid,
            mode=mode,
        )
        for ratio, grid, mode in ((0, "half_pixel", "avg"), (2, "output_half_pixel", "avg"), (0, "half_pixel", "max"))
    ]
    nodes += [
        Node("RoiAlign", x, boxes[:0], images[:0], expect=[normal(0, 5, 1, 1)]),
        Node("MaxRoiPool", x, np.hstack([np.float32(images[:, None]), boxes]), pooled_shape=[2, 4], spatial_scale=0.5),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_norms(tmp_path):
    x = normal(2, 19, 5, 6)
    statistics = normal(19), normal(19), normal(19), np.abs(normal(19))
    nodes = [
        Node("LRN", x, size=5, alpha=0.5),
        Node("LRN", x, size=3, alpha=0.5, beta=0.6, bias=2.0),
        Node("LpPool", x, kernel_shape=[2, 3], pads=[1, 1, 0, 1], strides=[2, 2], p=3),
        Node("GlobalLpPool", x, p=1),
        Node("LpNormalization", x, axis=1, p=1),
        Node("LpNormalization", [[0.0, 0], [3, -4]], expect=[[[0, 0], [0.6, -0.8]]]),
        Node("BatchNormalization", x, *statistics, training_mode=1, momentum=0.7, outputs=3),
    ]
    assert wrong_answers(tmp_path, nodes) == {}
