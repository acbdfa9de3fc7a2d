"""Builds firmware from the C that emx-onnx-cgen writes for a model."""

import re
from pathlib import Path

import onnx
from boards import Board
from callers import constant
from portable_models import Model, first_state

import numpy as np
from programs import BUILD, run

GENERATOR = BUILD / "cortex-m-peer/bin/emx-onnx-cgen"
OPTIMIZATIONS = ["-O2", "-O3", "-Ofast -funroll-loops"]
# Weights in the source, and no heap.
EMBEDDED = ["--large-weight-threshold", "0", "--large-temp-threshold", "0"]


class RefusedError(Exception):
    """The generator cannot compile the model."""


def caller_source(model: Model, graph: onnx.GraphProto) -> str:
    """The state alternates between two copies, so that none of it is copied outside the model."""
    first, state = model.calls[0], first_state(graph)
    data = [f"static _Alignas(8) unsigned char {name}[{array.nbytes}];\n" for name, array in first.outputs.items()]
    data += [
        f"static _Alignas(8) unsigned char state{i}[2][{array.nbytes}]"
        + (f" = {{{{{','.join(map(str, array.tobytes()))}}}}};\n" if array.any() else ";\n")
        for i, array in enumerate(state.values())
    ]
    steps = []
    for number, call in enumerate(model.calls):
        places = {name: f"{name}_{number}" for name in call.inputs} | {name: name for name in call.outputs}
        for i, name in enumerate(state):
            places[name] = f"state{i}[{number % 2}]"
            places[name.replace("state.", "next.", 1)] = f"state{i}[{1 - number % 2}]"
        data += [constant(places[name], array) for name, array in call.inputs.items()]
        arguments = ", ".join(places[port.name] for port in (*graph.input, *graph.output))
        data.append(f"static void run{number}(void) {{ model({arguments}); }}\n")
        steps.append(f'measure("run", run{number});\n')
        for name, array in call.outputs.items():
            shape = f"{name}_shape{number}"
            data.append(constant(shape, np.array(array.shape, np.int64)))
            steps.append(f'report("{name}.shape", {shape}, sizeof {shape});\n')
            steps.append(f'report("{name}.data", {name}, sizeof {name});\n')
    parameters = ", ".join(["const void*"] * len(graph.input) + ["void*"] * len(graph.output))
    return f'#include "harness.h"\nvoid model({parameters});\n{"".join(data)}int main(void) {{\n{"".join(steps)}}}\n'


def without_defaults(model: Model, folder: Path) -> Path:
    """The generator would take an input that has a default for a constant."""
    proto = onnx.load(model.path)
    inputs = {port.name for port in proto.graph.input}
    for default in [each for each in proto.graph.initializer if each.name in inputs]:
        proto.graph.initializer.remove(default)
    onnx.save(proto, folder / "model.onnx")
    return folder / "model.onnx"


def generate_peer(model: Model, folder: Path) -> None:
    """All sizes are fixed to those of the first call."""
    assert GENERATOR.exists(), f"{GENERATOR} is missing: `make bench-cortex-m` installs it"
    graph, inputs = onnx.load(model.path).graph, model.calls[0].inputs
    sizes = {
        f"--input-dim={dimension.dim_param}={size}"
        for port in graph.input
        if port.name in inputs
        for dimension, size in zip(port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True)
        if dimension.dim_param
    }
    options = "--model-name", "model", *EMBEDDED, *sizes
    result = run(GENERATOR, "compile", *options, without_defaults(model, folder), folder / "model.c", status=None)
    if result.returncode != 0:
        reason = re.search(r"Result: ([^(\n]*)", result.stdout + result.stderr)
        assert reason, result.stdout + result.stderr
        raise RefusedError(reason[1].strip())
    (folder / "caller.c").write_text(caller_source(model, graph))


def build_peer(board: Board, folder: Path, flags: str) -> Path:
    board.gcc(*flags.split(), "-fno-math-errno", "-c", folder / "model.c", "-o", folder / "model.o")
    return board.link(folder / "caller.c", folder / "model.o")
