"""What `clew lift` writes is a project that builds as it stands, whatever names and numbers the model has."""

import re
import subprocess
from itertools import pairwise

import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import numpy as np
from case_writer import Case
from lifting import build, cache_entry
from programs import BUILD, ROOT, clew, run

INJECTION = '*/ "); exit(7); // \\\n#error injected\n??/'
NAMES = ["int", "Int", "a.b", "a_b", "a__b", "a_b_1", "7", "op", "weights", "int64_t", "重み", "Tensor", INJECTION]
ODD_FLOATS = np.uint32([0x7FC00001, 0xFFC12345, 0x7FA00000, 0x7F800000, 0xFF800000, 0x80000000, 1]).view(np.float32)


def lower_case_macros():
    """Those that Clew's headers bring with them, in the GNU dialect that CMake asks for."""
    includes = [ROOT / "include", ROOT / ".env/include", next(BUILD.rglob("clew/ops/standard.h")).parents[2]]
    command = [cache_entry("CMAKE_CXX_COMPILER"), "-std=gnu++20", "-E", "-dM", *(f"-I{each}" for each in includes)]
    macros = subprocess.check_output([*command, "-xc++", ROOT / "include/clew/clew.h"], text=True)
    return re.findall(r"^#define ([a-z][a-z0-9_]*)\b", macros, re.MULTILINE)


def hostile_model():
    def info(name, element=TensorProto.FLOAT, shape=(7,)):
        return helper.make_tensor_value_info(name, element, shape)

    names = list(dict.fromkeys([*NAMES, *lower_case_macros(), "M_PI", "EINVAL"]))
    nodes = [helper.make_node("Mul", [a, a], [b]) for a, b in pairwise(names)]
    constants = {
        "__metadata__": ODD_FLOATS,
        "finite": ODD_FLOATS[3:],
        "doubles": np.float64([0.1, -0.0, 1e300, 5e-324, np.inf, 3]),
        "limits": np.int64([-(2**63), 2**63 - 1]),
        "unsigned": np.uint64([2**64 - 1]),
        "texts": np.array([INJECTION, "a\0b"], object),
    }
    nodes += [helper.make_node("Gather", [name, "at"], [f"{name} out"]) for name in constants]
    nodes.append(helper.make_node("LeakyRelu", [names[-1]], ["leaked"], alpha=float(ODD_FLOATS[1])))
    nodes.append(helper.make_node("Do it", [names[0]], ["custom"], domain="my.domain", note=INJECTION, sizes=[1, 2]))
    graph = helper.make_graph(
        nodes,
        INJECTION,
        [info(names[0], shape=[INJECTION]), info("at", TensorProto.INT64, [None])],
        [info(name, shape=[None]) for name in ("leaked", "custom", INJECTION)]
        + [
            info(f"{name} out", helper.np_dtype_to_tensor_dtype(data.dtype), [None]) for name, data in constants.items()
        ],
        [numpy_helper.from_array(data, name) for name, data in constants.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("my.domain", 2)]
    model = helper.make_model(graph, opset_imports=opsets, doc_string=INJECTION, ir_version=10)
    helper.set_model_props(model, {INJECTION: INJECTION})
    return model


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A model, and what the project lifted from it saves."""
    folder, model = tmp_path_factory.mktemp("project"), hostile_model()
    onnx.save(model, folder / "2 odd).onnx")
    clew("lift", folder / "2 odd).onnx", "-o", folder)
    run(build(folder) / "save_v2_odd_", folder / "weights.safetensors", folder / "again.onnx")
    return model, onnx.load(folder / "again.onnx")


def test_names_and_text_come_back_unchanged(models):
    original, again = models
    assert again.graph.input == original.graph.input
    assert [each.name for each in again.graph.output] == [each.name for each in original.graph.output]
    assert (again.doc_string, again.metadata_props) == (original.doc_string, original.metadata_props)
    assert sorted(node.op_type for node in again.graph.node) == sorted(node.op_type for node in original.graph.node)


def test_constants_and_attributes_keep_their_bits(models):
    def bits(model):
        arrays = [numpy_helper.to_array(tensor) for tensor in model.graph.initializer]
        attributes = [each.SerializeToString() for node in model.graph.node for each in node.attribute]
        return sorted(repr(a.tolist()).encode() if a.dtype == object else a.tobytes() for a in arrays), sorted(
            attributes
        )

    assert bits(models[1]) == bits(models[0])


def test_source_reads_as_a_person_would_write_it(tmp_path):
    graph = """(float[n] x, int64 times) => (float[m,1] y) {
      go = Constant<value = bool {1}>()
      grown = Loop(times, go, x) <body = b (int64 i, bool c, float[n] a) => (bool d, float[n] next) {
        two = Constant<value_float = 2.0>()  sum = Add(a, x)  next = Mul(sum, two)  d = Identity(c) }>
      shape = Constant<value_ints = [-1, 1]>()  column = Reshape(grown, shape)  y = Softmax<axis = 0>(column) }"""
    onnx.save(Case("grow", graph, [], []).model(), tmp_path / "grow.onnx")
    clew("lift", tmp_path / "grow.onnx", "-o", tmp_path)
    assert """Tensor<float> forward(const Weights&, const Tensor<float>& x, const Tensor<int64_t>& times) {
  const auto grown = Loop(times, true, x, [&](const Tensor<int64_t>&, const Tensor<float>& a) {
    return (a + x) * 2.0F;
  });
  return op::Softmax(op::Reshape(grown, {-1, 1}), {.axis = 0});
}""" in (tmp_path / "model.cpp").read_text()


def test_a_rank_that_only_the_file_knows_is_kept(tmp_path):
    graph = "(float[n,m] x) => (float[k] y, float[n,m] z) { y = Squeeze(x)  z = Neg(x) }"
    onnx.save(Case("squeeze", graph, [], []).model(), tmp_path / "squeeze.onnx")
    clew("lift", tmp_path / "squeeze.onnx", "-o", tmp_path)
    source = (tmp_path / "model.cpp").read_text()
    assert 'named("y", results.y.shaped({"k"})), named("z", results.z)' in source


def test_existing_files_are_replaced_only_on_request(tmp_path):
    onnx.save(Case("negate", "(float x) => (float y) { y = Neg(x) }", [], []).model(), tmp_path / "negate.onnx")
    (tmp_path / "main.cpp").write_text("mine")
    command = "lift", tmp_path / "negate.onnx", "-o", tmp_path
    assert "main.cpp exists; give --force" in clew(*command, status=1).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["main.cpp", "negate.onnx"]
    assert (tmp_path / "main.cpp").read_text() == "mine"
    clew(*command, "--force")
    assert "lifted::negate::trace_model" in (tmp_path / "main.cpp").read_text()
