"""The size and speed of models as WebAssembly under node, beside native AVX2 code. Run `make bench-wasm`."""

import argparse
import functools
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from libraries import call, link
from portable_models import MODELS
from wasm_modules import Module, Tensors, check_case, read_data_set

from programs import ROOT, clew, results

AVX2, ROUNDS = "x86-64-v3", 3
# V8 would start with its quick compiler's code, and replace it at a time that depends on the machine's load.
TIMER: list[object] = ["--no-liftoff", Path(__file__).with_suffix(".mjs")]


def print_row(name: str, module: Module, feeds: Tensors, time_natively: Callable[[], float], seconds: float) -> None:
    """The two take turns, so that a busy spell slows both."""
    rounds = [(module.drive([*TIMER, seconds], [feeds]), time_natively()) for _ in range(ROUNDS)]
    wasm, native = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"| {name} | {module.wasm.stat().st_size:,} | {wasm:,.1f} | {native:,.1f} | {wasm / native:.2f} |", flush=True
    )


def measure_model(name: str, folder: Path, seconds: float) -> None:
    """Times its first call against a library, which keeps its state in the same way."""
    model = MODELS[name](folder)
    module = Module(model.path, folder / name, *model.options)
    model.check(module.replay(model.calls))
    feeds = model.calls[0].inputs
    ((input_name, array),), (output_name,) = feeds.items(), model.calls[0].outputs
    clew("compile", model.path, "-o", folder / "model", "--cpu", AVX2, *model.options)
    ports = f"-DINPUT={input_name}", f"-DOUTPUT={output_name}"
    program = link(folder / "call", ROOT / "tests/aot/call.c", folder / "libmodel.a", *ports)
    print_row(f"{name} {list(array.shape)}", module, feeds, lambda: call([program], array, folder, seconds)[1], seconds)


def measure_case(case: Path, folder: Path, seconds: float) -> None:
    def time_natively() -> float:
        # Half of this time goes to ONNX Runtime.
        return float(results("bench", case, "--threads", 1, "--seconds", 2 * seconds)[case.name]["native_us"])

    module = Module(case / "model.onnx", folder / "model")
    check_case(case, module)
    print_row(case.name, module, read_data_set(case / "test_data_set_0")[0], time_natively, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", type=Path, default=[], metavar="DIR", help="also these ONNX test cases")
    parser.add_argument("--only", nargs="+", metavar="NAME", help=f"of {', '.join(MODELS)} and the cases")
    parser.add_argument("--seconds", type=float, default=0.2, help="how long to time each in a round")
    arguments = parser.parse_args()
    cases = sorted(file.parent for folder in arguments.cases for file in folder.resolve().rglob("model.onnx"))
    rows = [(name, functools.partial(measure_model, name)) for name in MODELS]
    rows += [(case.name, functools.partial(measure_case, case)) for case in cases]
    if unknown := set(arguments.only or []) - dict(rows).keys():
        parser.error(f"there is no model named {min(unknown)}")

    os.environ["CLEW_CPU"] = AVX2
    print("| Model | .wasm, bytes | wasm, µs | AVX2, µs | Ratio |\n|---|--:|--:|--:|--:|")
    for name, measure in rows:
        if not arguments.only or name in arguments.only:
            with tempfile.TemporaryDirectory() as folder:
                measure(Path(folder), arguments.seconds)


if __name__ == "__main__":
    main()
