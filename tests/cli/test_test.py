"""`clew test` is the judge of many other tests, so these show that it tells right from wrong."""

import shutil

import onnx
import pytest
from onnx import numpy_helper

import numpy as np
from case_writer import Case
from programs import clew, faults, results

NAN, INF = float("nan"), float("inf")


def identity(name, kind, given, expected):
    return Case(name, f"({kind} x) => ({kind} y) {{ y = Identity(x) }}", [given], [expected])


def tensor(values, dtype=np.float32):
    return numpy_helper.from_array(np.array(values, dtype))


def sequence(*items):
    return numpy_helper.from_list([np.float32(item) for item in items])


def optional(item):
    return numpy_helper.from_optional(item and np.float32(item), dtype=onnx.OptionalProto.TENSOR)


def zip_map(name, expected):
    graph = """(float[1,2] x) => (seq(map(int64, float)) y) {
      y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 5]>(x) }"""
    maps = numpy_helper.from_list([{np.int64(key): np.array(value, np.float32) for key, value in expected.items()}])
    return Case(name, graph, [[[0.25, 0.75]]], [maps], ml_opset=3)


VERDICTS = [
    (identity("within_tolerance", "float[2]", [1000.9, 0], [1000, 9e-8]), None),
    (identity("past_tolerance", "float[2,1]", [[1], [1001.5]], [[1], [1000]]), "at [1, 0] got 1001.5, expected 1000"),
    (identity("nan_and_infinity", "float[3]", [NAN, INF, -INF], [NAN, INF, -INF]), None),
    (identity("unwanted_nan", "float[1]", [NAN], [1]), "got nan, expected 1"),
    (identity("missing_nan", "float[1]", [1], [NAN]), "got 1, expected nan"),
    (identity("missing_infinity", "float[1]", [3e38], [INF]), "expected inf"),
    (identity("wrong_shape", "float[n]", [1, 1], [[1, 1]]), "got float[2], expected float[1,2]"),
    (identity("wrong_type", "float[1]", [1], tensor([1], np.float64)), "got float[1], expected double[1]"),
    (identity("huge_integer", "int64[1]", [2**62], [2**62 + 1]), "expected 4611686018427387905"),
    (identity("huge_unsigned", "uint64[1]", [2**64 - 1], [0]), "got 18446744073709551615, expected 0"),
    (identity("wrong_bool", "bool[1]", [True], [False]), "got true, expected false"),
    (identity("same_strings", "string[2]", ["a", "é"], ["a", "é"]), None),
    (identity("wrong_string", "string[1]", ["a"], ["b"]), 'got "a", expected "b"'),
    (identity("same_halves", "float16[2]", [NAN, 0.1], [NAN, 0.1]), None),
    (identity("wrong_bfloat", "bfloat16[1]", [1.5], [2]), "got 1.5, expected 2"),
    (identity("wrong_float8", "float8e4m3fn[2]", [NAN, 1.5], [NAN, 2]), "1 of 2 elements differ"),
    (identity("same_sequences", "seq(float[n])", sequence([1], [2, 3]), sequence([1], [2, 3])), None),
    (identity("wrong_item", "seq(float[n])", sequence([1], [2]), sequence([1], [3])), "item 1: 1 of 1 elements"),
    (identity("short_sequence", "seq(float[n])", sequence([1]), sequence([1], [2])), "got 1 items, expected 2"),
    (identity("same_optionals", "optional(float[1])", optional([1]), optional([1])), None),
    (identity("unwanted_optional", "optional(float[1])", optional([1]), optional(None)), "got 1 items, expected 0"),
    (zip_map("map_in_another_order", {5: 0.75, 3: 0.25}), None),
    (zip_map("wrong_map_value", {3: 0.25, 5: 0.5}), "at key 5 got 0.75, expected 0.5"),
    (zip_map("wrong_map_key", {3: 0.25, 6: 0.75}), "key 6 is missing"),
]
RIGHT, WRONG = identity("right", "float[1]", [1], [1]), identity("wrong", "float[1]", [1], [1.05])


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    for case, _ in VERDICTS:
        case.write(folder)
    return results("test", folder)


@pytest.mark.parametrize(("name", "message"), [(case.name, message) for case, message in VERDICTS])
def test_every_kind_of_value_is_compared(verdicts, name, message):
    assert verdicts[name]["status"] == ("fail" if message else "pass"), verdicts[name]["message"]
    assert (message or "") in verdicts[name]["message"]


def test_the_report_names_failures_and_counts(tmp_path):
    right, wrong = RIGHT.write(tmp_path / "deep/er"), WRONG.write(tmp_path)
    assert clew("test", right).stdout == "1 passed, 0 failed, 0 could not run\n"
    assert clew("test", tmp_path, right, status=1).stdout.splitlines() == [
        f'FAIL  {wrong}: test_data_set_0, output "y": 1 of 1 elements differ; at [0] got 1, expected 1.05',
        "1 passed, 1 failed, 0 could not run",
    ]


@pytest.mark.parametrize("settings", ['{"rtol": 0.1}', '\ufeff{"atol": 0.1, "model_name": "m"}\r\n'])
def test_tolerances_come_from_data_json(tmp_path, settings):
    (WRONG.write(tmp_path) / "data.json").write_text(settings)
    assert faults(tmp_path) == {}


def test_every_data_set_is_checked(tmp_path):
    right, wrong = RIGHT.write(tmp_path), WRONG.write(tmp_path)
    shutil.copytree(wrong / "test_data_set_0", right / "test_data_set_1")
    assert faults(right)["right"].startswith("test_data_set_1, ")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "test_data_set_0/output_0.pb").unlink(), "1 input and 0 output files"),
        (lambda folder: shutil.rmtree(folder / "test_data_set_0"), "there is no test_data_set_* folder"),
        (lambda folder: (folder / "data.json").write_text('{"rtol": "big"}'), "rtol and atol are numbers"),
        (lambda folder: (folder / "model.onnx").write_bytes(b"\xff" * 9), "model.onnx"),
    ],
)
def test_a_damaged_case_is_an_error_and_the_rest_still_run(tmp_path, damage, message):
    damage(RIGHT.write(tmp_path / "a").rename(tmp_path / "a/damaged"))
    RIGHT.write(tmp_path / "b")
    cases = results("test", tmp_path)
    assert [case["status"] for case in cases.values()] == ["error", "pass"]
    assert message in cases["damaged"]["message"]


def test_finding_no_case_is_an_error(tmp_path):
    (tmp_path / "circle").symlink_to(tmp_path)
    assert "there is no model.onnx at or under" in clew("test", tmp_path, status=1).stderr
    assert "absent is not a folder" in clew("test", tmp_path / "absent", status=1).stderr


def test_fallback_is_counted_or_refused(tmp_path):
    graph = "(string[1] a) => (string[1] y) { y = StringConcat(a, a) }"
    model = Case("text", graph, [["ab"]], [["abab"]]).write(tmp_path) / "model.onnx"
    assert results("test", tmp_path)["text"]["fallback_nodes"] == 1
    assert "StringConcat" in faults(tmp_path, "--no-fallback")["text"]
    assert "StringConcat" in clew("explain", model).stdout
