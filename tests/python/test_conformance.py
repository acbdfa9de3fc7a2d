"""The same cases pass through Python and through the plugin as through `clew test`."""

from fnmatch import fnmatch

import onnx
import pytest
from node_cases import UNLOADABLE, Plugin, outcomes
from numpy.testing import assert_equal
from small_models import RELEASE

import clew.backend
import numpy as np
from conformance.suites import EXCEPTIONS
from programs import CONFORMANCE

#: The runner cannot compare a sequence that holds a scalar, whatever the back end gives.
UNCOMPARED = "test_loop16_seq_none"

#: Only the body of a Loop reads one of their inputs.
CAPTURING = {
    f"test_sequence_map_{name}_expanded"
    for name in ("add_1_sequence_1_tensor", "add_2_sequences", "identity_1_sequence_1_tensor", "identity_2_sequences")
}


def is_listed(name, *, with_fallback):
    found = [known for pattern, known in EXCEPTIONS.items() if fnmatch(name, pattern)]
    return name == UNCOMPARED or any(not (with_fallback and known.passes) for known in found)


def test_the_back_end_passes_all_that_the_command_does():
    errors = outcomes(clew.backend)
    assert len(errors) > 1900
    assert {name: text for name, text in errors.items() if text and not is_listed(name, with_fallback=True)} == {}


def test_the_plugin_alone_passes_all_that_is_native_and_that_onnxruntime_loads():
    errors = {name: text for name, text in outcomes(Plugin).items() if UNLOADABLE not in text}
    assert len(errors) > 1700
    failed = {name for name, text in errors.items() if text and not is_listed(name, with_fallback=False)}
    assert failed == (CAPTURING if RELEASE < 27 else set())


@pytest.mark.parametrize("backend", [clew.backend, Plugin])
def test_the_case_that_the_runner_cannot_compare(backend):
    folder = CONFORMANCE / "node" / UNCOMPARED
    expected = onnx.SequenceProto.FromString((folder / "test_data_set_0/output_0.pb").read_bytes())
    inputs = [np.array(5), np.array(True), [np.array(0, np.float32)]]
    assert_equal(backend.prepare(onnx.load(folder / "model.onnx")).run(inputs)[0], onnx.numpy_helper.to_list(expected))


def test_a_node_runs_by_itself():
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert clew.backend.run_node(node, [np.float32([1, 5]), np.float32(2)]).y.tolist() == [1, 2]


def test_a_node_may_take_a_sequence_or_be_of_another_domain():
    x = np.float32([-1, 2])
    assert clew.backend.run_node(onnx.helper.make_node("SequenceLength", ["x"], ["y"]), [[x, x, x]])[0] == 3
    (y,) = clew.backend.run_node(onnx.helper.make_node("Binarizer", ["x"], ["y"], domain="ai.onnx.ml"), [x])
    assert y.tolist() == [0, 1]
