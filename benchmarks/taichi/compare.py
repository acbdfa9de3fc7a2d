"""Times the life and particles examples against Taichi 1.7, after checking that the results agree.

The first run installs Taichi into a virtual environment in the user's cache.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent.parent / "build/examples"


class Simulation(NamedTuple):
    name: str
    size_option: str
    size: int
    steps: int
    options: list[str]
    # Finds the time and the result in what the example prints.
    pattern: str
    tolerance: float


SIMULATIONS = [
    Simulation(
        "life", "--size", 16384, 20, ["--no-check", "--picture", ""], r"(?P<result>\d+) alive.* at (?P<ms>\S+) ms", 0
    ),
    Simulation("particles", "--count", 1 << 22, 50, [], r"packed +\d+ +(?P<ms>\S+) +(?P<result>\S+)", 1e-5),
]


def output_of(*command: object) -> str:
    return subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def taichi_python() -> Path:
    environment = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "clew/taichi"
    python = environment / "bin/python"
    if not any(environment.glob("lib/*/site-packages/taichi-1.7.*")):
        output_of(sys.executable, "-m", "venv", environment)
        output_of(python, "-m", "pip", "install", "taichi==1.7.*")
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="default: one a core")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    threads, device = arguments.threads, arguments.device
    python = taichi_python()
    print(f"{'ms a step':<12}{'Taichi':>10}{'Clew':>10}{'ratio':>8}   ({device}, {threads} threads)")
    for name, size_option, size, steps, options, pattern, tolerance in SIMULATIONS:
        theirs, expected = json.loads(
            output_of(python, HERE / "simulations.py", name, size, steps, threads, device).splitlines()[-1]
        )
        printed = output_of(
            EXAMPLES / name, size_option, size, "--steps", steps, "--threads", threads, "--device", device, *options
        )
        found = re.search(pattern, printed)
        if not found or not math.isclose(float(found["result"]), expected, rel_tol=tolerance):
            sys.exit(f"{name}: Taichi's result is {expected}, but the example printed:\n{printed}")
        ours = float(found["ms"])
        print(f"{name:<12}{theirs:>10.2f}{ours:>10.2f}{theirs / ours:>8.1f}")


if __name__ == "__main__":
    main()
