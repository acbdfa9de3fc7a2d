"""A depthwise-separable network with the layers of MLPerf Tiny's keyword spotter, and seeded weights."""

from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnxruntime import quantization

import numpy as np

CHANNELS, BLOCKS, WORDS = 64, 4, 12


def spectrograms(count: int) -> Any:
    """Each has bands of its own loudness, or the average over time would make all scores alike."""
    random = np.random.default_rng(1)
    return (random.normal(size=(count, 1, 1, 49, 10)) + random.normal(size=(count, 1, 1, 1, 10))).astype(np.float32)


def in_floats() -> onnx.ModelProto:
    layers = [((CHANNELS, 1, 10, 4), "<strides = [2, 2], pads = [4, 1, 5, 1]>")]
    layers += BLOCKS * [
        ((CHANNELS, 1, 3, 3), f"<group = {CHANNELS}, pads = [1, 1, 1, 1]>"),
        ((CHANNELS, CHANNELS, 1, 1), ""),
    ]
    body = "".join(
        f"c{i} = Conv {attributes} ({f'r{i - 1}' if i else 'x'}, w{i}, b{i})  r{i} = Relu(c{i})\n"
        for i, (_, attributes) in enumerate(layers)
    )
    last = len(layers)
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        keywords (float[1,1,49,10] x) => (float[1,{WORDS}] scores) {{ {body}
        mean = GlobalAveragePool(r{last - 1})  row = Flatten(mean)  scores = Gemm <transB = 1> (row, w{last}, b{last})
        }}""")
    random = np.random.default_rng(0)
    for i, shape in enumerate([*(shape for shape, _ in layers), (WORDS, CHANNELS)]):
        weights = random.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:]))
        for name, array in ((f"w{i}", weights), (f"b{i}", random.normal(size=shape[0]) / 10)):
            model.graph.initializer.append(numpy_helper.from_array(array.astype(np.float32), name))
    return model


class Samples:
    def __init__(self) -> None:
        self.rest = ({"x": x} for x in spectrograms(8))

    def get_next(self) -> Any:
        return next(self.rest, None)


def save_keyword_spotter(path: Path) -> float:
    """As QDQ, with signed bytes and a scale for each filter. Gives the step between two codes of a score."""
    onnx.save(in_floats(), path)
    quantization.quantize_static(path, path, Samples(), per_channel=True)
    graph = onnx.load(path).graph
    (scale,) = (node.input[1] for node in graph.node if node.output[0] == "scores")
    return next(float(numpy_helper.to_array(each)) for each in graph.initializer if each.name == scale)
