"""Cases for the operators that ONNX's conformance suite leaves out. ONNX Runtime supplies the expected outputs."""

from typing import Any

import onnxruntime
from onnx import numpy_helper

import numpy as np
from case_writer import Case


def observed(name: str, graph: str, x: Any) -> Case:
    case = Case(name, graph, [numpy_helper.from_dict(x) if isinstance(x, dict) else x], [], opset=21, ml_opset=3)
    feed = {key.item(): float(value) for key, value in x.items()} if isinstance(x, dict) else np.float32(x)
    outputs = onnxruntime.InferenceSession(case.model().SerializeToString()).run(None, {"x": feed})
    case.outputs = [maps(output) if isinstance(output, list) else output for output in outputs]
    return case


def maps(rows: list[dict[int, float]]) -> Any:
    return numpy_helper.from_list([{np.int64(key): np.array(p, np.float32) for key, p in row.items()} for row in rows])


ROWS = [[1, -2], [0.5, 3]]
TREE = """nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [1, 0, 0],
  nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [0.0, 0.0, 0.0],
  nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0]"""

GRAPHS = {
    "pools": """(float[2,2] x) => (float[1,1,1,1] norm, float[1,1,1,1] top) {
      shape = Constant<value_ints = [1, 1, 2, 2]>()  image = Reshape(x, shape)  norm = GlobalLpPool<p = 1>(image)
      box = Constant<value = float[1,5] {0, 0, 0, 1, 0}>()  top = MaxRoiPool<pooled_shape = [1, 1]>(image, box) }""",
    "seeded_draws": """(float[2,2] x) => (float[3] a, double[2,2] b, float[2] c, int64[2,3] d, float[2,2] e) {
      a = RandomNormal<shape = [3], mean = 4.0, seed = 1.0>()  b = RandomNormalLike<dtype = 11, seed = 2.0>(x)
      c = RandomUniform<shape = [2], high = 9.0, seed = 3.0>()  e = RandomUniformLike<seed = 5.0>(x)
      d = Multinomial<dtype = 7, sample_size = 3, seed = 4.0>(x) }""",
    "sequence_edits": """(float[2,2] x) => (float[2,2,2] y, int64 count, float[2,2] back) {
      n = Neg(x)  a = Abs(x)  all = SequenceConstruct(x, n, a)  first = Constant<value_int = 0>()
      count = SequenceLength(all)  empty = SequenceEmpty()  one = SequenceInsert(empty, n)
      back = SequenceAt(one, first)
      rest = SequenceErase(all, first)  y = ConcatFromSequence<axis = 1, new_axis = 1>(rest) }""",
    "features": """(float[2,2] x) => (float[2,4] y, float[2,2,2] hot, string[2,2] words) {
      filled = ai.onnx.ml.Imputer<imputed_value_floats = [7.0], replaced_value_float = 3.0>(x)
      scaled = ai.onnx.ml.Scaler<offset = [1.0, 2.0], scale = [0.5, 3.0]>(filled)
      normal = ai.onnx.ml.Normalizer<norm = "L1">(scaled)
      y = ai.onnx.ml.FeatureVectorizer<inputdimensions = [2, 2]>(scaled, normal)
      whole = Cast<to = 7>(x)  hot = ai.onnx.ml.OneHotEncoder<cats_int64s = [1, 3]>(whole)
      words = ai.onnx.ml.CategoryMapper<cats_int64s = [1, 3], cats_strings = ["one", "three"]>(whole) }""",
    "linear_models": """(float[2,2] x) => (float[2,1] y, int64[2] label, seq(map(int64, float)) odds) {
      y = ai.onnx.ml.LinearRegressor<coefficients = [2.0, 3.0], intercepts = [1.0]>(x)
      label, scores = ai.onnx.ml.LinearClassifier<coefficients = [1.0, 0.0, 0.0, 1.0], intercepts = [0.0, 0.5],
                                                  classlabels_ints = [4, 6]>(x)
      odds = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 6]>(scores) }""",
    "support_vectors": """(float[2,2] x) => (float[2,1] y, string[2] label) {
      y = ai.onnx.ml.SVMRegressor<coefficients = [2.0, 3.0], rho = [1.0], kernel_params = [0.0, 0.0, 0.0]>(x)
      label, scores = ai.onnx.ml.SVMClassifier<coefficients = [1.0, 0.0, 0.0, 1.0], rho = [0.0],
        kernel_params = [0.0, 0.0, 0.0], classlabels_strings = ["a", "b"]>(x) }""",
    "trees": f"""(float[2,2] x) => (float[2,1] y, int64[2] label) {{
      y = ai.onnx.ml.TreeEnsembleRegressor<{TREE}, n_targets = 1, target_treeids = [0, 0],
        target_nodeids = [1, 2], target_ids = [0, 0], target_weights = [5.0, 6.0]>(x)
      label, scores = ai.onnx.ml.TreeEnsembleClassifier<{TREE}, classlabels_int64s = [7, 8, 9],
        class_treeids = [0, 0], class_nodeids = [1, 2], class_ids = [2, 1], class_weights = [1.0, 1.0]>(x) }}""",
}
FROM_MAP = """(map(int64, float) x) => (float[1,3] dense, int64[a,b] values) {
  dense = ai.onnx.ml.DictVectorizer<int64_vocabulary = [5, 2, 9]>(x)
  values = ai.onnx.ml.CastMap<cast_to = "TO_INT64">(x) }"""


def cases() -> list[Case]:
    entries = {np.int64(2): np.array(4, np.float32), np.int64(5): np.array(8, np.float32)}
    return [observed(name, graph, ROWS) for name, graph in GRAPHS.items()] + [observed("maps", FROM_MAP, entries)]
