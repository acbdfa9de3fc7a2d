"""What a session takes and gives."""

import gc
import tracemalloc
from collections import UserDict

import ml_dtypes
import onnx
import onnxruntime as ort
import pytest
from numpy.testing import assert_array_equal
from small_models import RELU, model

import clew
import numpy as np

X = np.arange(-12, 12, dtype=np.float32).reshape(6, 4)


def identity(kind):
    return clew.InferenceSession(model(f"g ({kind} x) => ({kind} y) {{ y = Identity(x) }}"))


@pytest.fixture(scope="module")
def relu():
    return clew.InferenceSession(model(RELU))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


class OldDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


LAYOUTS = {
    "dense": X,
    "every other row": X[::2],
    "backward": X[::-1, ::-1],
    "by columns": np.asfortranarray(X),
    "broadcast": np.broadcast_to(X[5], (3, 4)),
    "big-endian": X.astype(">f4"),
    "unaligned": unaligned(X),
    "empty": X[:0],
    "matrix": np.ma.masked_array(X),
}


@pytest.mark.parametrize("x", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_gives_the_same_result(relu, x):
    (y,) = relu.run(None, {"x": x})
    assert_array_equal(y, np.maximum(np.asarray(x), 0).astype(np.float32), strict=True)


@pytest.mark.parametrize("wrap", [OnlyDlpack, OldDlpack, memoryview, np.ndarray.tolist])
@pytest.mark.parametrize("x", [X, X[::2], X[::-1, ::-1]], ids=["dense", "strided", "backward"])
def test_other_kinds_of_array_are_taken(relu, wrap, x):
    assert_array_equal(relu.run(None, {"x": wrap(x)})[0], np.maximum(x, 0), strict=True)


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
def test_large_arrays_are_not_copied(wrap):
    """The input is a terabyte of pages that are never touched, and NumPy allocates nothing for the output."""
    import mmap

    graph = "g (float[n] x, int64[m] i) => (float[m] y) { y = Gather(x, i) }"
    session = clew.InferenceSession(model(graph))
    no_reserve = 0x4000
    x = np.frombuffer(mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE | no_reserve), np.float32)
    x[-1] = 7
    indices = np.full(1 << 20, -1)
    tracemalloc.start()
    (y,) = session.run(None, {"x": wrap(x), "i": indices})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 16
    assert_array_equal(y, 7)


@pytest.mark.parametrize("rows", [1, 1000])
def test_results_are_the_callers_own(rows):
    graph = "g (float[n,4] x) => (float[n,4] x, float[n,4] y, float[m,4] w) { y = Identity(x) }"
    session = clew.InferenceSession(model(graph, w=np.ones((rows, 4), np.float32)))
    x = np.ones((rows, 4), np.float32)
    first = session.run(["x", "y", "y", "w"], {"x": x})
    for i, result in enumerate(first):
        result += i + 1
    second = session.run(None, {"x": x})
    del session
    gc.collect()
    assert [np.unique(result).tolist() for result in [x, *first, *second]] == [[1], [2], [3], [4], [5], [1], [1], [1]]


@pytest.mark.parametrize("number", [n for n in onnx.helper.get_all_tensor_dtypes() if n <= 26 and n != 8])
@pytest.mark.parametrize("size", [3, 3001])
def test_every_type_of_number_passes(number, size):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(number)
    x = np.resize([1, 1 if dtype == ml_dtypes.float8_e8m0fnu else 0, 1, -1 if "int" in dtype.name else 2], size)
    x = x.astype(dtype)
    (y,) = identity(onnx.TensorProto.DataType.Name(number).lower() + "[n]").run(None, {"x": x})
    assert y.dtype == dtype
    assert y.tolist() == x.tolist()


def test_scalars_pass():
    session = identity("float")
    for x in (np.float32(2), np.array(2, np.float32), 2, 2.0):
        assert_array_equal(session.run(None, {"x": x})[0], np.array(2, np.float32), strict=True)


@pytest.mark.parametrize("kind", [object, str, list, "T" if np.__version__ >= "2" else str])
def test_strings_pass(kind):
    words = [["", "zürich"], ["a\0b", "\U0001f9f6"]]
    x = words if kind is list else np.array(words, kind)
    assert_array_equal(identity("string[n,m]").run(None, {"x": x})[0], np.array(words, object), strict=True)


def test_bytes_that_are_not_text_come_back_as_escapes():
    (y,) = identity("string[n]").run(None, {"x": np.array([b"\xff", b"ok"])})
    assert [word.encode(errors="surrogateescape") for word in y] == [b"\xff", b"ok"]


def test_sequences_are_lists():
    graph = "g (seq(float[]) s, float[2] x) => (seq(float[]) t) { t = SequenceInsert(s, x) }"
    session = clew.InferenceSession(model(graph))
    for items in ([], [X[0], X[:, 1]], ([1, 2],)):
        (result,) = session.run(None, {"s": items, "x": X[0, :2]})
        assert [item.tolist() for item in result] == [*map(list, items), [-12, -11]]


def test_an_empty_optional_is_none():
    session = identity("optional(float[2])")
    assert session.run(None, {"x": None}) == session.run(None, {}) == [None]
    assert session.run(None, {"x": [1, 2]})[0].tolist() == [1, 2]


def test_maps_are_dicts_as_on_onnxruntime():
    source = model("""g (map(string, float) features) => (seq(map(string, float)) scores) {
      row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(features)
      scores = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(row)
    }""")
    feed = {"features": {"b": 0.5, "c": 2.0}}
    assert clew.InferenceSession(source).run(None, feed) == [[{"no": 0, "yes": 0.5}]]
    assert ort.InferenceSession(source).run(None, feed) == [[{"no": 0, "yes": 0.5}]]


def test_any_mapping_holds_the_inputs(relu):
    assert_array_equal(relu.run(output_names=("y",), input_feed=UserDict(x=X))[0], np.maximum(X, 0))


MISTAKES = [
    (None, {}, r"the input 'x' \(float\[n,4\]\) was not given"),
    (None, {"x": None}, "the input 'x' .* was not given"),
    (None, {"x": X, "z": X}, "no input 'z'; its inputs are: x"),
    (["z"], {"x": X}, "no output 'z'; its outputs are: y"),
    (None, {"x": X.astype(float)}, r"'x' must be float\[n,4\], but is double\[6,4\]"),
    (None, {"x": X.T}, r"'x' must be float\[n,4\], but is float\[4,6\]"),
    (None, {"x": X[0]}, r"but is float\[4\]"),
    (None, {"x": X.astype("m8[s]")}, r"'x' must be .*no elements of type timedelta64"),
    (None, {"x": [[1, 2, 3, 4], [5]]}, "'x' must be .*inhomogeneous"),
    (None, {"x": {"a": 1}}, "'x' must be .*a dict is not an array"),
    (None, {"x": "text"}, r"but is string\[\]"),
]


@pytest.mark.parametrize(("outputs", "feed", "message"), MISTAKES)
def test_a_mistake_names_its_cause(relu, outputs, feed, message):
    with pytest.raises(clew.InvalidArgument, match=message) as raised:
        relu.run(outputs, feed)
    assert isinstance(raised.value, ValueError)


@pytest.mark.parametrize(("kind", "x"), [("int64", [1.5]), ("bool", [2]), ("uint8", [256]), ("uint8", [-1])])
def test_a_list_never_loses_its_values_silently(kind, x):
    with pytest.raises(clew.InvalidArgument, match="'x' must be"):
        identity(f"{kind}[n]").run(None, {"x": x})


def test_arguments_in_the_wrong_place_are_type_errors(relu):
    with pytest.raises(TypeError, match="must be a list"):
        relu.run("y", {"x": X})
    with pytest.raises(TypeError, match="must be a dict"):
        relu.run(None, [X])


@pytest.mark.parametrize(
    ("port", "value"), [("int32[n,m]", [np.array([2**40])]), ("uint8[n]", list(np.array([-1]))), ("int4[n]", [100])]
)
def test_an_integer_in_a_list_never_wraps(port, value):
    with pytest.raises(clew.InvalidArgument, match="the input 'x' must be"):
        identity(port).run(None, {"x": value})
