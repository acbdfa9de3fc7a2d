"""What libraries give: right results for all valid inputs, or an error that says why not."""

import re
from pathlib import Path

import pytest
from libraries import CallError, Library, check_case

import numpy as np
from programs import CONFORMANCE

SQUEEZE = "(float[a,b] x, int64[1] axes) => (float[c] y) { y = Squeeze(x, axes) }"


@pytest.mark.parametrize(
    "name",
    [
        "cast_FLOAT_to_INT4",
        "cast_UINT2_to_FLOAT16",
        "cast_FLOAT_to_BFLOAT16",
        "cast_FLOAT8E4M3FN_to_FLOAT",
        "constant",
        "atanh",
        "if",
        "loop11",
        "nonzero_example",
        "greater_bcast",
        "lstm_with_peepholes",
        "reshape_zero_and_negative_dim",
        "unique_sorted_with_axis",
    ],
)
def test_conformance_cases(tmp_path, name):
    assert check_case(CONFORMANCE / "node" / f"test_{name}", tmp_path / "case").warning == ""


def test_inputs_that_defeat_the_first_guess_get_general_code(model_file, tmp_path):
    add = Library(model_file("(float[n,k] a, float[n,k] b) => (float[n,k] c) { c = Add(a, b) }"), tmp_path / "add")
    rng = np.random.default_rng(0)
    for shapes in [((3, 20), (3, 20)), ((3, 1), (1, 20)), ((1, 1), (5, 9)), ((0, 4), (1, 4)), ((3, 20), (3, 20))]:
        a, b = (rng.random(shape, np.float32) for shape in shapes)
        np.testing.assert_array_equal(add(a, b)[0], a + b, strict=True)
    with pytest.raises(CallError, match=re.escape("OPERATOR: Add: the shapes [2, 3] and [2, 4] do not broadcast")):
        add(np.zeros((2, 3), np.float32), np.zeros((2, 4), np.float32))


def test_a_sample_settles_what_the_code_depends_on_and_other_values_are_refused(model_file, tmp_path):
    np.save(tmp_path / "axes.npy", np.int64([0]))
    squeeze = Library(model_file(SQUEEZE), tmp_path / "squeeze", f"axes={tmp_path}/axes.npy")
    assert "no code for some valid inputs:\n  Squeeze: the axes" in squeeze.warning
    assert squeeze(np.float32([[1, 2, 3]]), np.int64([0]))[0].tolist() == [1, 2, 3]
    with pytest.raises(CallError, match="NOT_COMPILED: there is no code for these inputs:\n  Squeeze: the axes"):
        squeeze(np.float32([[1], [2]]), np.int64([1]))


def test_inputs_without_samples_stay_free_beside_one_that_has(model_file, tmp_path):
    np.save(tmp_path / "axes.npy", np.int64([0]))
    model = model_file(
        "(float[n] a, float[n] b, int64[1] axes) => (float[1] y) { c = Add(a, b) y = ReduceSum(c, axes) }"
    )
    total = Library(model, tmp_path / "total", f"axes={tmp_path}/axes.npy")
    assert total(np.float32([1, 2]), np.float32([10]), np.int64([0]))[0].tolist() == [23]


def test_a_sample_gives_a_rank_and_binds_no_sizes(model_file, tmp_path):
    np.save(tmp_path / "x.npy", np.float32([[1, 2]]))
    neg = Library(model_file("(float[] x) => (float[] y) { y = Neg(x) }"), tmp_path / "neg", f"x={tmp_path}/x.npy")
    assert neg.warning == ""
    assert neg(np.float32([[1], [2], [3]]))[0].tolist() == [[-1], [-2], [-3]]


def test_an_input_with_a_default_is_a_constant_unless_it_has_a_sample(model_file, tmp_path):
    model = model_file("(float[2] x, float[2] w = {10, 20}) => (float[2] y) { y = Add(x, w) }")
    x = np.float32([1, 2])
    assert Library(model, tmp_path / "fixed")(x)[0].tolist() == [11, 22]
    np.save(tmp_path / "w.npy", x)
    assert Library(model, tmp_path / "free", f"w={tmp_path}/w.npy")(x, 3 * x)[0].tolist() == [4, 8]


def test_errors_name_the_node_or_the_input(model_file, tmp_path):
    def name_node(model):
        model.graph.node[0].name = "{} %s"

    model = model_file("(float[n,2] x, int64[k] i) => (float[k,2] y) { y = Gather(x, i) }", edit=name_node)
    gather = Library(model, tmp_path / "gather", "--pin", "k=1")
    x = np.float32([[1, 2], [3, 4]])
    with pytest.raises(
        CallError, match=re.escape("OPERATOR: Gather '{} %s': index -7 is out of range for an axis of size 2")
    ):
        gather(x, np.int64([-7]))
    with pytest.raises(CallError, match=re.escape("ARGUMENT: the input 'i' must be int64[1], but has the shape [2]")):
        gather(x, np.int64([0, 1]))
    assert gather(x, np.int64([1]))[0].tolist() == [[3, 4]]


def test_a_library_picks_the_best_code_that_the_processor_runs_or_says_what_it_lacks(model_file, tmp_path):
    # Only AMD's processors of 2011 to 2016 have FMA4.
    assert " fma4 " not in Path("/proc/cpuinfo").read_text()
    model = model_file("(float[n] x) => (float[n] y) { y = Neg(x) }")
    several = Library(model, tmp_path / "several", "--cpu", "x86-64,bdver1,x86-64-v2")
    assert several.cpu(several.context) == b"x86-64-v2"
    assert several(np.float32([1]))[0].tolist() == [-1]
    one = Library(model, tmp_path / "one", "--cpu", "bdver1")
    assert one.cpu(one.context) is None
    with pytest.raises(CallError, match=r"CPU: the library was compiled for bdver1, but this processor lacks .*fma4"):
        one(np.float32([1]))


def test_constants_are_worked_out_here_whatever_the_target(model_file, tmp_path):
    model = model_file("""(int32[16,16] x) => (int32[16,16] y) <int64[2] shape = {16, 16}> {
        a = ConstantOfShape<value = uint8[1] {2}>(shape)
        b = ConstantOfShape<value = int8[1] {3}>(shape)
        c = MatMulInteger(a, b)
        y = MatMul(x, c) }""")
    product = Library(model, tmp_path / "product", "--cpu", "sapphirerapids,x86-64")
    assert (product(np.eye(16, dtype=np.int32))[0] == 96).all()
