"""Lifted source compiles without warnings, and the model that it saves gives the original's outputs."""

import re

import onnx
import pytest

import edge_cases
import generate
import rare_operators
from lifting import rebuild
from programs import CONFORMANCE, faults

WORKLOADS = ["maze", "kalman", "viterbi", "greedy_decode", "forest"]
# Beside one case for each operator, these add the forms that are written in a way of their own.
FORMS = [
    "loop",
    "scan",
    "if_",
    "sequence_map",
    "optional",
    "split_",
    "cast_FLOAT_to_",
    "quantizelinear_",
    "constantofshape",
]


def operators(graph):
    for node in graph.node:
        yield node.domain, node.op_type
        for attribute in node.attribute:
            yield from operators(attribute.g)


def operators_of(case):
    return set(operators(onnx.load(case / "model.onnx").graph))


def node_sample():
    """For each operator, its case with the most inputs and attributes."""
    # FlexAttention is a preview, outside ai.onnx, and C++ has no way to give it its bodies.
    cases = [
        case for case in sorted((CONFORMANCE / "node").iterdir()) if not re.search("flexattention|expanded", case.name)
    ]
    richest = {}
    for case in cases:
        for node in onnx.load(case / "model.onnx").graph.node:
            richness = len(node.input) + len(node.output) + len(node.attribute)
            richest[node.op_type] = max(richest.get(node.op_type, ()), (richness, case))
    forms = [case for case in cases if case.name.removeprefix("test_").startswith(tuple(FORMS))]
    return sorted({case for _, case in richest.values()} | set(forms))


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    written = [case.write(folder) for case in edge_cases.CASES + rare_operators.cases()]
    return generate.write(folder, only=WORKLOADS) + written + node_sample()


@pytest.fixture(scope="module")
def rebuilt(originals, tmp_path_factory):
    return rebuild(originals, tmp_path_factory.mktemp("lifted"))


def test_the_sample_uses_every_operator(originals):
    declared = {(each.domain, each.name) for each in onnx.defs.get_all_schemas() if each.domain in ("", "ai.onnx.ml")}
    assert declared - set().union(*map(operators_of, originals)) == set()


def test_the_workloads_give_the_same_outputs(rebuilt):
    assert faults(*(rebuilt / name for name in WORKLOADS)) == {}


@pytest.mark.parametrize("backend", ["native", "ort"])
def test_whatever_ran_before_gives_the_same_outputs(originals, rebuilt, backend):
    before, after = faults(*originals, "--backend", backend), faults(rebuilt, "--backend", backend)
    assert {name: message for name, message in after.items() if name not in before} == {}
    assert len(before) < len(originals) / 4
