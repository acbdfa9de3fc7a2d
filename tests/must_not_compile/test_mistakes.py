"""Compiles mistakes.cpp once, and checks the message for each of its mistakes."""

import re
from pathlib import Path

import pytest

from compilers import CLANG, GCC, check_syntax

SOURCE = Path(__file__).with_name("mistakes.cpp")
MISTAKES = re.finditer(r"^void (\w+)\(.*\n.*// error: (.*)$", SOURCE.read_text(), re.MULTILINE)
CASES = {found[1]: (found.string.count("\n", 0, found.end()) + 1, found[2]) for found in MISTAKES}


@pytest.fixture(scope="module")
def reports():
    """What the compiler says about each function or instantiation in which it finds an error."""
    messages = check_syntax(GCC, SOURCE.read_text()).stderr
    parts = re.split(r"^\S+: In (?:function|instantiation of) ", messages, flags=re.MULTILINE)
    return [part for part in parts if " error: " in part]


@pytest.mark.parametrize("name", CASES)
def test_the_message_explains_the_mistake(name, reports):
    line, pattern = CASES[name]
    assert re.search(pattern, "".join(report for report in reports if f"<stdin>:{line}:" in report))


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_nothing_else_is_wrong(compiler):
    assert len(CASES) == SOURCE.read_text().count("\nvoid ")
    result = check_syntax(compiler, re.sub(r".*// error: .*", "", SOURCE.read_text()))
    assert result.returncode == 0, result.stderr
