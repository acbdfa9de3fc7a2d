"""Whole models as ONNX Runtime saves them once it has optimised them, in this processor's blocked layout too."""

import json

import onnx
import onnxruntime
import pytest

import numpy as np
from case_writer import Case, write_data_set
from programs import faults
from single_node import normal

LEVELS = onnxruntime.GraphOptimizationLevel
GRAPH = """(float[n,3,12,10] x) => (float[n,5] y, float[n,h,w,20] map) <float[4] twice = {1, 1, 2, 2}> {
  a = Conv<pads = [1, 1, 1, 1]>(x, stem, bias)  b = Relu(a)
  c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
  d = Conv<pads = [1, 1, 1, 1], group = 32>(c, depthwise)  e = HardSigmoid(d)
  f = Conv<group = 2>(e, grouped)  g = Add(f, c)  h = LeakyRelu(g)
  mean = GlobalAveragePool(h)  shifted = Add(h, mean)  gate = Sigmoid(shifted)  gated = Mul(shifted, gate)
  larger = Resize(gated, "", twice)  smooth = Resize<mode = "linear">(h, "", twice)
  blocks = Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(e, "", twice)
  all = Concat<axis = 1>(larger, smooth, blocks, b)  pooled = AveragePool<kernel_shape = [3, 3]>(all)
  i = Conv(pooled, head)  map = Transpose<perm = [0, 2, 3, 1]>(i)
  peak = GlobalMaxPool(pooled)  flat = Flatten(peak)  j = Gemm(flat, dense)  y = Tanh(j) }"""
SHAPES = {
    "stem": (32, 3, 3, 3),
    "bias": (32,),
    "depthwise": (32, 1, 3, 3),
    "grouped": (32, 16, 1, 1),
    "head": (20, 128, 3, 3),
    "dense": (128, 5),
}


@pytest.mark.parametrize("level", [LEVELS.ORT_ENABLE_EXTENDED, LEVELS.ORT_ENABLE_ALL], ids=["extended", "all"])
def test_a_saved_session_runs_natively(tmp_path, level):
    weights = {name: normal(*shape) / 16 for name, shape in SHAPES.items()}
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.optimized_model_filepath = str(tmp_path / "model.onnx")
    model = Case("network", GRAPH, [], [], weights=weights).model()
    session, x = onnxruntime.InferenceSession(model.SerializeToString(), options), normal(2, 3, 12, 10)
    write_data_set(tmp_path, 0, [x], [np.asarray(y) for y in session.run(None, {"x": x})])
    (tmp_path / "data.json").write_text(json.dumps({"atol": 2e-5}))
    assert any(node.domain for node in onnx.load(tmp_path / "model.onnx").graph.node)
    assert faults(tmp_path, "--no-fallback") == {}
