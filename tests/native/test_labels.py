"""Strings as categories and classes, and ZipMap."""

import onnx
import pytest

import numpy as np
from programs import clew, faults, results
from recorded import record

ENCODE = 'ai.onnx.ml.LabelEncoder<keys_strings = ["b", "é", ""], values_floats = [1.0, 2.0, 3.0]>'
MAP = 'ai.onnx.ml.CategoryMapper<cats_strings = ["b", "a", "7"], cats_int64s = [7, -1, 1000]'
CLASSIFY = """ai.onnx.ml.LinearClassifier<classlabels_strings = ["no", "maybe", "yes"], intercepts = [0.0, 0.1, 0.0],
    coefficients = [-1.0, 0.0, 0.0, 0.0, 1.0, 0.5]>"""
WORDS = np.array([["a", "a"], ["b", "new"], ["é", "b"], ["", "7"], ["new", "new"], ["odd", "even"]], object)
NUMBERS = np.int64([[7, -1], [1000, 0], [-5, 7]])
REALS = np.float32([[1, 2], [-3, 0], [0, 0]])

NATIVE = {
    "encode": (f"(string[n,2] x) => (float[n,2] y) {{ y = {ENCODE}(x) }}", WORDS),
    "to_numbers": (f"(string[n,2] x) => (int64[n,2] y) {{ y = {MAP}, default_int64 = 5>(x) }}", WORDS),
    "to_strings": (f"(int64[n,2] x) => (string[n,2] y) {{ y = {MAP}>(x) }}", NUMBERS),
    "strings_to_strings": (
        """(string[n,2] x) => (string[n,2] y) { y = ai.onnx.ml.LabelEncoder<keys_strings = ["a", "b"],
           values_strings = ["b", "c"], default_string = "?">(x) }""",
        WORDS,
    ),
    "columns": (
        """(string[n,2] x) => (float[m,2] y) <int64[1] second = {1}, int64[1] flat = {-1}> {
           column = ai.onnx.ml.ArrayFeatureExtractor(x, second)  same = Cast<to = 8>(column)
           all = Concat<axis = 1>(x, same)  list = Reshape(all, flat)
           y = ai.onnx.ml.OneHotEncoder<cats_strings = ["b", "a"]>(list) }""",
        WORDS,
    ),
    "strangers_are_compared_and_passed_on": (
        f"""(string[n,2] x) => (float[n,2] y, bool[n,1] same, string[n,1] z) <string none = {{"none"}}> {{
            y = {ENCODE}(x)  a, b = Split<axis = 1, num_outputs = 2>(x)  same = Equal(a, b)
            z = Where(same, none, b) }}""",
        WORDS,
    ),
    "spelt_integers": (
        """(int64[n,2] x) => (float[n,2,4] y) { s = Cast<to = 8>(x)
           y = ai.onnx.ml.OneHotEncoder<cats_strings = ["7", "-1", "00", "a"]>(s) }""",
        NUMBERS,
    ),
    "classifier": (
        f"""(float[n,2] x) => (string[n] y, seq(map(string, float)) odds) {{ y, scores = {CLASSIFY}(x)
            odds = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "maybe", "yes"]>(scores) }}""",
        REALS,
    ),
    "map_beside_its_scores": (
        """(float[n,2] x) => (seq(map(int64, float)) odds, float[n,2] y) { y = Neg(x)
           odds = ai.onnx.ml.ZipMap<classlabels_int64s = [9, -4]>(y) }""",
        REALS,
    ),
}
ON_ORT = {
    "characters_are_read": (
        f"(string[n,2] x) => (float[n,2] y, string[n,2] z) {{ y = {ENCODE}(x)  z = StringConcat(x, x) }}",
        WORDS,
    ),
    "spelt_integers_are_given": (
        f"(int64[n,2] x) => (float[n,2] y, string[n,2] s) {{ s = Cast<to = 8>(x)  y = {ENCODE}(s) }}",
        NUMBERS,
    ),
    "a_branch_reads_them": (
        f"""(string[n,2] x) => (float[n,2] y, string[n,2] z) {{ y = {ENCODE}(x)  least = ReduceMin<keepdims = 0>(y)
            c = Cast<to = 9>(least)  z = If(c) <then_branch = a () => (string[n,2] u) {{ u = StringConcat(x, x) }},
            else_branch = b () => (string[n,2] v) {{ v = Identity(x) }}> }}""",
        WORDS,
    ),
}


def model_of(graph):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]> graph ' + graph)


def test_they_need_no_onnxruntime(tmp_path):
    for name, (graph, x) in NATIVE.items():
        record(tmp_path / name, model_of(graph), [{"x": x}, {"x": x[1:2]}])
    assert faults(tmp_path, "--no-fallback") == {}


def test_strings_whose_characters_matter_stay_strings(tmp_path):
    for name, (graph, x) in ON_ORT.items():
        record(tmp_path / name, model_of(graph), [{"x": x}, {"x": x[2:3]}])
    verdicts = {name: (case["status"], case["fallback_nodes"] > 0) for name, case in results("test", tmp_path).items()}
    assert verdicts == dict.fromkeys(ON_ORT, ("pass", True))


@pytest.mark.parametrize(
    ("graph", "x", "message"),
    [
        (NATIVE["encode"][0], NUMBERS, "the input 'x' must be string[n,2], but is int64[3,2]"),
        (
            '(string[n,2] x) => (float[n,2,1] y) { y = ai.onnx.ml.OneHotEncoder<cats_strings = ["a"], zeros = 0>(x) }',
            WORDS.astype(str),
            "a value is in none of the categories",
        ),
        (
            "(float[n,k] x) => (seq(map(int64, float)) y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [1, 2, 3]>(x) }",
            REALS,
            "ZipMap: there are 2 scores for 3 classes",
        ),
    ],
)
def test_a_bad_input_is_refused(graph, x, message, tmp_path):
    onnx.save(model_of(graph), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", x)
    assert message in clew("run", tmp_path / "model.onnx", f"x={tmp_path}/x.npy", "--no-fallback", status=1).stderr
