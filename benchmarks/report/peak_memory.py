"""The most memory that a process holds while it loads a test case and runs its data sets, on one thread."""

import os
import subprocess
import sys
from pathlib import Path

from clew_bench import CLEW, empty_cache

# A child's peak starts at its parent's size, so a bare Python stands between.
WATCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def megabytes(*command: object, **environment: str) -> float:
    arguments = [sys.executable, "-S", "-c", WATCHER, *map(str, command)]
    return int(subprocess.check_output(arguments, env=os.environ | environment)) * 1024 / 1e6


def of_clew(folder: Path) -> float:
    """It includes compiling."""
    with empty_cache() as cache:
        return megabytes(CLEW, "test", "--threads=1", folder, CLEW_CACHE_DIR=cache)


def of_ort(folder: Path) -> float:
    return megabytes(sys.executable, Path(__file__).with_name("run_in_ort.py"), folder, ORT_DISABLE_TELEMETRY="1")
