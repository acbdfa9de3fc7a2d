"""Libraries for aarch64 run under qemu. `make test-aarch64` installs what this needs."""

import pytest
from libraries import HERE, assert_example_is_right, build_caller, call, link

import integer_layers
import numpy as np
from programs import ROOT, clew

TOOLS = ROOT / "build/aarch64"
SYSROOT = TOOLS / "aarch64-conda-linux-gnu/sysroot"
START = [SYSROOT / "usr/lib64" / name for name in ("Scrt1.o", "crti.o", "crtn.o")]
TARGET = "--target=aarch64-linux-gnu"
COMPILER = [ROOT / ".env/bin/clang", TARGET, f"--sysroot={SYSROOT}", "-fuse-ld=lld", "-nostdlib", *START]


def emulated(program, cpu):
    return [TOOLS / "bin/qemu-execve-aarch64", "-L", SYSROOT, "-cpu", cpu, program]


@pytest.mark.parametrize("name", ["maze", "lenet"])
@pytest.mark.parametrize(("options", "cpu"), [([], "cortex-a53"), (["--cpu", "neoverse-v2"], "max")])
def test_the_examples(examples, tmp_path, name, options, cpu):
    model, array = examples[name]
    program = build_caller(model, tmp_path, TARGET, *options, compiler=COMPILER)
    assert_example_is_right(emulated(program, cpu), model, array, tmp_path)


@pytest.mark.parametrize("cpu", ["cortex-a53", "neoverse-n1"])
def test_quantized_layers_are_exact(tmp_path, cpu):
    for case in list(integer_layers.cases())[::3]:
        folder = case.write(tmp_path)
        program = build_caller(folder / "model.onnx", folder, TARGET, "--cpu", cpu, compiler=COMPILER)
        (x,), (expected,) = case.inputs, case.outputs
        actual = np.frombuffer(call(emulated(program, cpu), x, folder)[0], x.dtype if "qdq" in case.name else np.int32)
        np.testing.assert_array_equal(actual, expected.ravel(), case.name)


def test_a_shared_library_says_what_the_processor_lacks(examples, tmp_path):
    model, array = examples["maze"]
    clew("compile", model, "-o", tmp_path / "model", "--shared", TARGET, "--cpu", "neoverse-n1")
    arguments = [HERE / "call.c", "-DINPUT=maze", "-DOUTPUT=path", tmp_path / "libmodel.so", f"-Wl,-rpath,{tmp_path}"]
    program = link(tmp_path / "call", *arguments, compiler=COMPILER)
    assert_example_is_right(emulated(program, "neoverse-n1"), model, array, tmp_path)
    with pytest.raises(AssertionError, match="compiled for neoverse-n1, but this processor lacks fullfp16, dotprod"):
        call(emulated(program, "cortex-a53"), array, tmp_path)
