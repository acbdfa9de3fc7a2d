"""The sizes of the maze and LeNet as libraries, and their speed from C beside the JIT's. Run `make bench-aot`."""

import statistics
import tempfile
from pathlib import Path

import onnx
import onnxruntime
from libraries import Array, assert_example_is_right, build_caller, call, save_examples
from onnx import numpy_helper

from programs import clew, results

ROUNDS, SECONDS = 9, 0.2


def print_sizes(model: Path, folder: Path) -> None:
    weights = sum(len(tensor.raw_data) for tensor in onnx.load(model).graph.initializer)
    for cpus in ("x86-64-v3", "x86-64-v2,x86-64-v3,x86-64-v4"):
        for options in ([], ["--shared"]):
            library = Path(
                clew("compile", model, "-o", folder / "sized", "--cpu", cpus, *options).stdout.split("\n")[1]
            )
            print(f"{model.stem}, {cpus}, {library.suffix}: {library.stat().st_size} bytes; the weights are {weights}")


def write_case(model: Path, array: Array, case: Path) -> None:
    session = onnxruntime.InferenceSession(model)
    (expected,) = session.run(None, {session.get_inputs()[0].name: array})
    (case / "test_data_set_0").mkdir(parents=True)
    (case / "model.onnx").symlink_to(model)
    for name, tensor in (("input_0.pb", array), ("output_0.pb", expected)):
        onnx.save_tensor(numpy_helper.from_array(tensor), case / "test_data_set_0" / name)


def print_times(model: Path, array: Array, folder: Path) -> None:
    write_case(model, array, folder / "case")
    program = build_caller(model, folder, "--cpu", "native")
    assert_example_is_right([program], model, array, folder)
    from_c, jit = [], []
    for _ in range(ROUNDS):
        from_c.append(call([program], array, folder, SECONDS)[1])
        # Half of this time goes to ONNX Runtime.
        jit.append(results("bench", folder / "case", "--threads", 1, "--seconds", 2 * SECONDS)["case"]["native_us"])
    ours, theirs = statistics.median(from_c), statistics.median(jit)
    print(f"{model.stem} {list(array.shape)}: from C {ours:.2f} µs, JIT {theirs:.2f} µs, ratio {ours / theirs:.2f}")


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        inputs = save_examples(folder)
        for name in inputs:
            print_sizes(folder / f"{name}.onnx", folder)
        for i, (name, array) in enumerate([*inputs.items(), ("lenet", inputs["lenet"][:1])]):
            print_times(folder / f"{name}.onnx", array, folder / str(i))


if __name__ == "__main__":
    main()
