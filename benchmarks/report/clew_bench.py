"""Runs `clew bench` and reads its results."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from programs import BUILD

CLEW = BUILD / "bin/clew"
#: The shortest time that `clew bench` accepts.
BRIEFLY = 0.001

#: One entry of `clew bench --json`. It has times only if it passed.
Case = dict[str, Any]


def passed(*cases: Case) -> bool:
    return all(case["status"] == "pass" for case in cases)


def is_compared(*cases: Case) -> bool:
    """ONNX Runtime cannot load every model."""
    return passed(*cases) and all("ort_us" in case for case in cases)


def speedup(case: Case) -> float:
    return float(case["ort_us"] / case["native_us"])


@contextmanager
def empty_cache() -> Iterator[str]:
    with TemporaryDirectory(prefix="clew-cache-") as folder:
        yield folder


def bench(folders: Sequence[Path], threads: int, seconds: float, cache: str, *more: str) -> list[Case]:
    """The folders are timed in order, in one process."""
    options = ["--json", "--no-fallback", f"--threads={threads}", f"--seconds={seconds}", *more]
    environment = os.environ | {"CLEW_CACHE_DIR": cache}
    done = subprocess.run([CLEW, "bench", *options, *folders], env=environment, stdout=subprocess.PIPE, check=False)
    crashed = [{"status": "error", "message": f"clew ended with status {done.returncode}"}] * len(folders)
    cases: list[Case] = json.loads(done.stdout)["cases"] if done.stdout else crashed
    for folder, case in zip(folders, cases, strict=True):
        if case["message"]:
            print(f"{folder.name}: {case['message']}", file=sys.stderr)
    return cases


def on_one_and_two_threads(folder: Path, seconds: float, cache: str) -> dict[str, Case]:
    """One follows the other at once, so that a machine whose speed drifts slows both alike."""
    return {name: bench([folder], threads, seconds, cache)[0] for name, threads in (("one", 1), ("two", 2))}
