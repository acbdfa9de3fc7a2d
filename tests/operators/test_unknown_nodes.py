"""A node that runs on ONNX Runtime takes none of its readers there, even if nothing says what rank its result has."""

import pytest

import numpy as np
from case_writer import Case, write_data_set
from programs import clew, faults, results

# ONNX Runtime knows the rank of an Inverse on loading it, but not that of an ExpandDims along an axis from the call.
CASES = {
    1: Case(
        "rank_from_loading",
        "(float[1,1] x) => (float[1,1] y) { a = com.microsoft.Inverse(x)  b = Neg(a)  y = Add(b, x) }",
        [[[4]]],
        [[[3.75]]],
    ),
    2: Case(
        "rank_from_the_call",
        """(float[2] x, int32 axis) => (float[2] y, float[1,2,1] z) <int64[1] last = {-1}> {
          a = com.microsoft.ExpandDims(x, axis)  b = Neg(a)  twice = Add(x, x)  c = Mul(b, twice)  size = Shape(x)
          d = com.microsoft.ExpandDims(c, axis)  z = Transpose<perm = [0, 2, 1]>(d)
          e = ReduceSum<keepdims = 0>(z, last)  f = Add(e, b)  y = Reshape(f, size) }""",
        [[1, 2], 0],
        [[-3, -10], [[[-2], [-8]]]],
    ),
}
IN_A_LOOP = Case(
    "in_a_loop",
    """(float[2] x, int32 axis, int64 trips) => (float[2] y) {
      y = Loop(trips, "", x) <body = body(int64 i, bool c, float[2] s) => (bool more, float[2] next) {
        more = Identity(c)  a = com.microsoft.ExpandDims(s, axis)  b = Add(a, a)
        size = Constant<value_ints = [2]>()  next = Reshape(b, size) }> }""",
    [[1, 2], 0, 3],
    [[8, 16]],
)


@pytest.mark.parametrize(("count", "case"), [*CASES.items(), (1, IN_A_LOOP)], ids=lambda x: getattr(x, "name", ""))
def test_only_the_unknown_nodes_fall_back(tmp_path, count, case):
    folder = case.write(tmp_path)
    result = results("test", folder)[case.name]
    assert (result["status"], result["fallback_nodes"]) == ("pass", count), result
    assert clew("explain", folder / "model.onnx").stdout.count("ONNX Runtime: ") == count
    listed = faults(folder, "--no-fallback")[case.name].splitlines()[1:]
    assert [line.split(": ")[1] for line in listed] == ["the operator has no native lowering"] * count


def test_a_rank_that_changes_from_call_to_call(tmp_path):
    graph = """(float[n] x) => (int64 rank, float sum) { places = NonZero(x)  a = Squeeze(places)  shape = Shape(a)
      rank = Size(shape)  b = Cast<to = 1>(a)  sum = ReduceSum<keepdims = 0>(b) }"""
    folder = Case("squeeze", graph, [[0, 1, 1]], [1, 3]).write(tmp_path)
    write_data_set(folder, 1, [np.float32([0, 0, 5])], [np.array(0), np.array(2, np.float32)])
    result = results("test", folder)["squeeze"]
    assert (result["status"], result["fallback_nodes"]) == ("pass", 1), result


def test_a_fault_of_a_reader_is_its_own(tmp_path):
    graph = """(float[2] x, int32 axis, float[3] other) => (float[1,2] y) {
      a = com.microsoft.ExpandDims(x, axis)  b = Neg(a)  y = Add(b, other) }"""
    message = faults(Case("clash", graph, [[1, 2], 0, [1, 2, 3]], [[[0, 0]]]).write(tmp_path))["clash"]
    assert "Add: the shapes [1, 2] and [3] do not broadcast" in message
    assert "Neg" not in message
