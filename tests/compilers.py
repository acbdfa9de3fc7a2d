"""Checks C++ source against Clew's headers, without building it."""

import json
import os
import shlex
import subprocess

from programs import BUILD, ROOT, Completed

GCC = "x86_64-conda-linux-gnu-g++"
CLANG = "clang++"


def check_syntax(compiler: str, source: str) -> Completed:
    """The messages call the source `<stdin>`."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    words = shlex.split(next(entry["command"] for entry in commands if entry["file"].endswith("ways.cpp")))
    includes = ["-isystem", str(ROOT / ".env/include"), *(word for word in words if word.startswith("-I"))]
    command = [str(ROOT / ".env/bin" / compiler), "-std=c++20", "-fsyntax-only", *includes, "-x", "c++", "-"]
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, input=source, capture_output=True, text=True, env=environment, check=False)
