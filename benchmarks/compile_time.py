"""Times the C++ compiler on a file that includes clew/clew.h, defines LeNet and saves it. Run `make` first."""

import argparse
import os
import resource
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDES = ["include", "build/src/frontend/clew_frontend_operators", ".env/include", "examples/mnist"]
SOURCE = """#include "lenet.h"

int main() {
  const auto net = clew::load_weights<mnist::LeNet>("lenet.safetensors");
  clew::trace(net, clew::Input<uint8_t>{"images", {"count", 1, 28, 28}}).save("lenet.onnx");
}
"""


def processor_seconds(compiler: str, level: str) -> float:
    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    command = [compiler, "-std=c++20", level, *(f"-I{ROOT / folder}" for folder in INCLUDES)]
    before = spent()
    subprocess.run([*command, "-c", "-xc++", "-", "-o", os.devnull], input=SOURCE, text=True, check=True)
    return spent() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default=str(ROOT / ".env/bin/x86_64-conda-linux-gnu-g++"))
    parser.add_argument("--rounds", type=int, default=3, help="the fastest one counts")
    arguments = parser.parse_args()
    for level in ("-O0", "-O2"):
        best = min(processor_seconds(arguments.compiler, level) for _ in range(arguments.rounds))
        print(f"{level}: {best:.2f} s")


if __name__ == "__main__":
    main()
