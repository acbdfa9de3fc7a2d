"""Runs the programs that the build makes, as a user would."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import onnx

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("CLEW_BUILD", "build")
CONFORMANCE = Path(onnx.__file__).parent / "backend/test/data"

Completed = subprocess.CompletedProcess[str]


def run(program: Path, *arguments: object, status: int | None = 0) -> Completed:
    """Asserts the exit status, unless that is None."""
    command = [str(program), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    assert status in (None, result.returncode), f"{command}: exit {result.returncode}\n{result.stdout}{result.stderr}"
    return result


def clew(*arguments: object, status: int | None = 0) -> Completed:
    return run(BUILD / "bin/clew", *arguments, status=status)


def example(name: str, *arguments: object, status: int = 0) -> Completed:
    return run(BUILD / "examples" / name, *arguments, status=status)


def results(command: str, *arguments: object) -> dict[str, Any]:
    """What `clew test` or `clew bench` reports, by the name of each case's folder."""
    result = clew(command, "--json", *arguments, status=None)
    assert result.returncode in (0, 1) and result.stdout, f"exit {result.returncode}\n{result.stderr}"  # noqa: PT018
    cases = json.loads(result.stdout)["cases"]
    assert result.returncode == any(case["status"] != "pass" for case in cases)
    return {Path(case["path"]).name: case for case in cases}


def faults(*arguments: object) -> dict[str, str]:
    """The message of each case that does not pass `clew test`."""
    return {name: case["message"] for name, case in results("test", *arguments).items() if case["status"] != "pass"}
