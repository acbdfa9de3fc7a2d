"""Finds the programs that build and run code for other platforms."""

import shutil
from pathlib import Path

from programs import ROOT

PACKAGES = {
    "arm-none-eabi-gcc": "gcc-arm-none-eabi and libnewlib-arm-none-eabi",
    "qemu-system-arm": "qemu-system-arm",
    "wine": "wine",
    "wineserver": "wine",
    "x86_64-w64-mingw32-gcc": "gcc-mingw-w64-x86-64",
}
LLVM = ROOT / ".env/bin"
HARNESS = Path(__file__).parent / "harness"
STRICT = ["-std=c11", "-O2", "-pedantic", "-Wall", "-Wextra", "-Werror", "-I", str(HARNESS)]


def installed(program: str) -> Path:
    path = shutil.which(program)
    assert path, f"{program} is missing: install Debian's {PACKAGES[program]}"
    return Path(path)
