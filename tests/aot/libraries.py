"""Compiles models ahead of time, and calls the libraries from Python and from C."""

import ctypes
import json
import re
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper
from safetensors.numpy import load_file

import numpy as np
from programs import ROOT, clew, example, run

Array = NDArray[Any]
HERE = Path(__file__).parent
STRICT = ["-O2", "-pedantic", "-Wall", "-Wextra", "-Werror"]
# Without the default libraries, linking fails if a model needs more than libc and libm.
C_COMPILER: list[Any] = [ROOT / ".env/bin/x86_64-conda-linux-gnu-gcc", "-nodefaultlibs"]
PORT = re.compile(r"^  // .*: (\w+)\[[^\n]*\n  struct \{[^}]*?(?:shape\[(\d+)\];\s*)?\} (\w+);", re.MULTILINE)


class CallError(Exception):
    """Its text is the status, without CLEW_ERROR_, and the message."""


class Library:
    """A shared library, which this calls as its header says."""

    def __init__(self, model: Path, path: Path, *options: object) -> None:
        self.warning = clew("compile", model, "-o", path, "--shared", *options).stderr
        self.header = path.with_suffix(".h").read_text()
        self.inputs, self.outputs = (
            [
                (TensorProto.DataType.Value(kind.upper()), int(rank or 0), name)
                for kind, rank, name in PORT.findall(text)
            ]
            for text in self.header.split("_outputs {")
        )
        loaded = ctypes.CDLL(str(path.with_name(f"lib{path.name}.so")))
        new, self.run, self.error, self.cpu = (loaded[f"{path.name}_{each}"] for each in ("new", "run", "error", "cpu"))
        new.restype = ctypes.c_void_p
        self.error.restype = self.cpu.restype = ctypes.c_char_p
        self.context = ctypes.c_void_p(new(None))

    def __call__(self, *arrays: Array) -> list[Array]:
        stored = [np.frombuffer(numpy_helper.from_array(array).raw_data, np.uint8) for array in arrays]
        assert [array.ndim for array in arrays] == [rank for _, rank, _ in self.inputs]
        given = [word for data, array in zip(stored, arrays, strict=True) for word in (data.ctypes.data, *array.shape)]
        words = (ctypes.c_int64 * sum(3 + rank for _, rank, _ in self.outputs))()
        if status := self.run(self.context, (ctypes.c_int64 * len(given))(*given), words):
            name = re.findall(rf"CLEW_ERROR_(\w+) = {status}", self.header)[0]
            raise CallError(f"{name}: {self.error(self.context).decode()}")
        results, rest = [], list(words)
        for kind, rank, _ in self.outputs:
            data, shape, rest = rest[0], rest[3 : 3 + rank], rest[3 + rank :]
            size = len(numpy_helper.from_array(np.zeros(shape, onnx.helper.tensor_dtype_to_np_dtype(kind))).raw_data)
            tensor = TensorProto(data_type=kind, dims=shape, raw_data=ctypes.string_at(data, size))
            results.append(numpy_helper.to_array(tensor))
        return results


def check_case(case: Path, path: Path, *options: object) -> Library:
    """Runs an ONNX test case through a library."""
    library = Library(case / "model.onnx", path, *options)
    settings = json.loads((case / "data.json").read_text()) if (case / "data.json").exists() else {}
    for data_set in case.glob("test_data_set_*"):
        inputs, outputs = (
            [numpy_helper.to_array(onnx.load_tensor(data_set / f"{side}_{i}.pb")) for i in range(len(ports))]
            for side, ports in (("input", library.inputs), ("output", library.outputs))
        )
        assert len(outputs) == len(list(data_set.glob("output_*.pb")))
        for actual, expected in zip(library(*inputs), outputs, strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind in "biu":
                np.testing.assert_array_equal(actual, expected)
            else:
                rtol, atol = settings.get("rtol", 1e-3), settings.get("atol", 1e-7)
                np.testing.assert_allclose(actual.astype(float), expected.astype(float), rtol, atol)
    return library


def link(program: Path, *arguments: object, compiler: list[Any] = C_COMPILER) -> Path:
    run(*compiler, "-std=c99", *STRICT, "-I", program.parent, *arguments, "-lm", "-lc", "-o", program)
    return program


def save_examples(folder: Path) -> dict[str, Array]:
    """Writes maze.onnx and lenet.onnx, and gives an input for each."""
    example("maze", "--save", folder / "maze.onnx")
    example("mnist", "--save", folder / "lenet.onnx")
    rows = (ROOT / "examples/maze/maze.txt").read_bytes().splitlines()
    digits = load_file(ROOT / "examples/mnist/digits.safetensors")
    return {"maze": np.array([list(row) for row in rows], np.uint8), "lenet": digits["images"]}


def build_caller(model: Path, folder: Path, *options: object, compiler: list[Any] = C_COMPILER) -> Path:
    """Links call.c to the static library of a model with one input and one output."""
    clew("compile", model, "-o", folder / "model", *options)
    graph = onnx.load(model).graph
    ports = [f"-DINPUT={graph.input[0].name}", f"-DOUTPUT={graph.output[0].name}"]
    return link(folder / "call", HERE / "call.c", folder / "libmodel.a", *ports, compiler=compiler)


def call(command: list[Any], array: Array, folder: Path, seconds: float = 0) -> tuple[bytes, float]:
    """Runs call.c. Gives the output's bytes, and the microseconds that a call takes."""
    array.tofile(folder / "input")
    printed = run(*command, folder / "input", folder / "output", seconds, *array.shape).stdout
    return (folder / "output").read_bytes(), float(printed)


def assert_example_is_right(command: list[Any], model: Path, array: Array, folder: Path) -> None:
    session = onnxruntime.InferenceSession(model)
    (expected,) = session.run(None, {session.get_inputs()[0].name: array})
    assert expected.size > 0
    actual = np.frombuffer(call(command, array, folder)[0], expected.dtype)
    np.testing.assert_allclose(actual, expected.ravel(), rtol=1e-4, atol=1e-6)
