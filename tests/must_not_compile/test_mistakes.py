"""Compiles mistakes.cpp once, and checks the message for each of its mistakes."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("mistakes.cpp")
ROOT = SOURCE.parents[2]
MISTAKES = re.finditer(r"^void (\w+)\(.*\n.*// error: (.*)$", SOURCE.read_text(), re.MULTILINE)
CASES = {found[1]: (found.string.count("\n", 0, found.end()) + 1, found[2]) for found in MISTAKES}


def flags():
    """Where the project's own users of Clew find its headers."""
    commands = json.loads((ROOT / "build/compile_commands.json").read_text())
    words = shlex.split(next(entry["command"] for entry in commands if entry["file"].endswith("ways.cpp")))
    return ["-std=c++20", "-fsyntax-only", "-isystem", ROOT / ".env/include", *(w for w in words if w.startswith("-I"))]


def compile_with(compiler, source):
    command = [ROOT / ".env/bin" / compiler, *flags(), "-x", "c++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})


@pytest.fixture(scope="module")
def reports():
    """What the compiler says about each function or instantiation in which it finds an error."""
    messages = compile_with("x86_64-conda-linux-gnu-g++", SOURCE.read_text()).stderr
    parts = re.split(r"^\S+: In (?:function|instantiation of) ", messages, flags=re.MULTILINE)
    return [part for part in parts if " error: " in part]


@pytest.mark.parametrize("name", CASES)
def test_the_message_explains_the_mistake(name, reports):
    line, pattern = CASES[name]
    assert re.search(pattern, "".join(report for report in reports if f"<stdin>:{line}:" in report))


@pytest.mark.parametrize("compiler", ["x86_64-conda-linux-gnu-g++", "clang++"])
def test_nothing_else_is_wrong(compiler):
    assert len(CASES) == SOURCE.read_text().count("\nvoid ")
    result = compile_with(compiler, re.sub(r".*// error: .*", "", SOURCE.read_text()))
    assert result.returncode == 0, result.stderr
