"""Reads the symbols of libraries and programs for any platform."""

from pathlib import Path

from tools import LLVM

from programs import run


def names(file: Path, *options: str) -> set[str]:
    listed = run(LLVM / "llvm-nm", "--format=just-symbols", *options, file).stdout
    return {line for line in listed.splitlines() if line and not line.endswith(":")}


def defined(file: Path) -> set[str]:
    return names(file, "--defined-only")


def needed(library: Path) -> set[str]:
    """What none of its own members defines."""
    return names(library, "--undefined-only") - defined(library)
