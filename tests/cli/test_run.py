import onnx
import pytest
from onnx import numpy_helper

import numpy as np
from case_writer import Case
from programs import clew

GRAPH = """(float[n] x, float[1] bias = {10}) => (float[n] shifted, int64[1] size) {
  shifted = Add(x, bias)  size = Shape(x) }"""


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.float32([1, 2.5]))
    return Case("shift", GRAPH, [[0], [0]], [[0], [1]]).write(tmp_path) / "model.onnx"


def rename(model, names):
    proto = onnx.load(model)
    for info in [*proto.graph.input, *proto.graph.output]:
        info.name = names.get(info.name, info.name)
    for node in proto.graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    onnx.save(proto, model)


@pytest.mark.parametrize("backend", ["native", "ort"])
def test_prints_each_output(model, backend):
    printed = clew("run", model, "x=x.npy", "--backend", backend).stdout
    assert printed == "shifted: float[2]\n[11, 12.5]\nsize: int64[1]\n[2]\n"


def test_reads_protobuf_and_writes_npy(model):
    onnx.save_tensor(numpy_helper.from_array(np.float32([-1])), "bias.pb")
    assert clew("run", model, "bias=bias.pb", "x=x.npy", "--out", "a/b").stdout == "a/b/shifted.npy\na/b/size.npy\n"
    np.testing.assert_array_equal(np.load("a/b/shifted.npy"), np.float32([0, 1.5]), strict=True)
    np.testing.assert_array_equal(np.load("a/b/size.npy"), np.int64([2]), strict=True)


def test_names_are_any_text_and_stay_in_the_folder(model, tmp_path):
    rename(model, {"x": "a=b", "shifted": "../up", "size": ".._up"})
    clew("run", model, "a=b=x.npy", "--out", "out")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".._up.npy", ".._up_1.npy"]
    assert np.load("out/.._up.npy").tolist() == [11, 12.5]


def test_what_numpy_cannot_hold_is_written_as_protobuf(model, tmp_path):
    graph = "(float[2] x) => (seq(float[1]) items) { items = SplitToSequence(x) }"
    folder = Case("split", graph, [[0, 0]], [onnx.SequenceProto()]).write(tmp_path)
    clew("run", folder / "model.onnx", "x=x.npy", "--out", "out")
    items = onnx.SequenceProto.FromString((tmp_path / "out/items.pb").read_bytes())
    assert [item.tolist() for item in numpy_helper.to_list(items)] == [[1], [2.5]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([], 'input "x" is missing; the model takes x (float[n]), bias (float[1], optional)'),
        (["y=x.npy"], 'there is no input "y"; the model takes x (float[n])'),
        (["x.npy"], '"x.npy" is not of the form NAME=FILE'),
        (["x=x.npy", "x=x.npy"], 'input "x" is given twice'),
        (["x=absent.npy"], "absent.npy"),
        (["x=doubles.npy"], "double[2]"),
        (["x=x.npy", "bias=x.npy"], "float[1]"),
    ],
)
def test_bad_inputs_are_named_and_nothing_is_written(model, tmp_path, inputs, message):
    np.save("doubles.npy", np.zeros(2))
    result = clew("run", model, *inputs, "--out", "out", status=1)
    assert message in result.stderr
    assert result.stdout == ""
    assert not (tmp_path / "out").exists()


def test_outputs_are_written_all_or_none(model, tmp_path):
    (tmp_path / "out/size.npy").mkdir(parents=True)
    (tmp_path / "out/shifted.npy").write_text("old")
    assert "out/size.npy: it is a folder" in clew("run", model, "x=x.npy", "--out", "out", status=1).stderr
    assert (tmp_path / "out/shifted.npy").read_text() == "old"
    assert len(list((tmp_path / "out").iterdir())) == 2
