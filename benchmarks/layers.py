"""Writes single layers of many shapes as test cases for `clew bench`, in float and as int8 QDQ, with an open batch.

layers.py OUT
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime as ort

import numpy as np
from case_writer import Case


@dataclass(frozen=True)
class Layer:
    name: str
    op: str
    input: tuple[int, ...]
    weights: tuple[int, ...]
    attributes: str = ""


def convolution(channels: int, filters: int, size: list[int], taps: int, stride: int = 1, **more: int) -> Layer:
    """`more` may give `group`, `dilation` and `transposed`."""
    rank, group, dilation = len(size), more.get("group", 1), more.get("dilation", 1)
    op = "ConvTranspose" if more.get("transposed") else "Conv"
    lists = {
        "strides": [stride] * rank,
        "dilations": [dilation] * rank,
        "pads": [(taps - 1) // 2 * dilation] * 2 * rank,
    }
    attributes = ", ".join(f"{key} = {value}" for key, value in {**lists, "group": group}.items())
    name = f"{op}_{channels}to{filters}_{'x'.join(map(str, size))}_k{taps}_s{stride}_g{group}_d{dilation}"
    pair = (channels, filters // group) if op == "ConvTranspose" else (filters, channels // group)
    return Layer(name, op, (1, channels, *size), (*pair, *[taps] * rank), f"<{attributes}>")


def layers() -> Iterator[Layer]:
    for channels, filters, side in [(3, 17, 96), (1, 8, 128), (19, 37, 45), (100, 3, 64), (130, 250, 13), (64, 1, 80)]:
        yield convolution(channels, filters, [side, side], 3)
    for channels, filters, side in [(24, 144, 56), (58, 58, 28), (960, 160, 7), (16, 5, 112), (1280, 1000, 1)]:
        yield convolution(channels, filters, [side, side], 1)
    yield convolution(48, 96, [57, 57], 3, 2)
    yield convolution(32, 32, [40, 40], 5)
    yield convolution(3, 384, [224, 224], 14, 14)
    yield convolution(64, 64, [33, 33], 3, dilation=4)
    for channels, side, taps, stride in [
        (32, 112, 3, 1),
        (144, 56, 3, 2),
        (58, 28, 3, 1),
        (384, 14, 7, 1),
        (7, 90, 5, 1),
    ]:
        yield convolution(channels, channels, [side, side], taps, stride, group=channels)
    for channels, group in [(128, 32), (256, 32), (120, 3), (96, 2)]:
        yield convolution(channels, channels, [28, 28], 3, group=group)
    yield convolution(1, 512, [16000], 10, 5)
    yield convolution(80, 192, [500], 5)
    yield convolution(32, 32, [8000], 7, dilation=3)
    yield convolution(256, 256, [300], 31, group=256)
    yield convolution(32, 1, [20000], 7)
    yield convolution(1, 16, [24, 32, 32], 3)
    yield convolution(24, 48, [12, 20, 20], 3, 2)
    yield convolution(64, 32, [32, 32], 4, 2, transposed=1)
    yield convolution(128, 64, [28, 28], 2, 2, transposed=1)
    yield convolution(16, 3, [64, 64], 3, 2, transposed=1)
    yield convolution(256, 128, [100], 16, 8, transposed=1)
    yield convolution(16, 8, [10, 12, 12], 2, 2, transposed=1)
    few = [(1, 1000, 1000), (3, 768, 3072), (13, 333, 77), (50, 4096, 4096)]
    for rows, depth, width in [*few, (2000, 2000, 2000), (20000, 20, 10), (500, 8000, 3)]:
        yield Layer(f"MatMul_{rows}x{depth}x{width}", "MatMul", (rows, depth), (depth, width))


def case_of(layer: Layer, is_quantized: bool) -> Case:
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, layer.input).astype(np.float32)
    codes = random.integers(-63, 64, layer.weights, np.int8)
    terms = layer.weights[0] if layer.op == "MatMul" else math.prod(layer.weights[1:])
    scale = np.float32(1 / 20 / math.sqrt(terms))
    weights: dict[str, Any] = {"w": codes * scale}
    body = f"p = {layer.op} {layer.attributes} (x, w)  y = Relu(p)"
    step = 1 / 32
    if is_quantized:
        weights = {"codes": codes, "scale": scale, "step": np.float32(step), "zero": np.uint8(120), "none": np.int8(0)}
        body = f"""q = QuantizeLinear(x, step, zero)  a = DequantizeLinear(q, step, zero)
            w = DequantizeLinear(codes, scale, none)  p = {layer.op} {layer.attributes} (a, w)
            r = QuantizeLinear(p, step, zero)  y = DequantizeLinear(r, step, zero)"""
    shape = ", ".join(["n", *map(str, layer.input[1:])])
    graph = f"(float[{shape}] x) => (float[{', '.join('?' * x.ndim)}] y) {{ {body} }}"
    case = Case(layer.name, graph, [x], [], atol=1.01 * step if is_quantized else 1e-4, weights=weights)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    case.outputs = ort.InferenceSession(case.model().SerializeToString(), options).run(None, {"x": x})
    return case


if __name__ == "__main__":
    for each in layers():
        for kind in ("float", "int8"):
            case_of(each, kind == "int8").write(Path(sys.argv[1]) / kind)
