"""The code in the pages about the language compiles."""

import re

import pytest

from compilers import CLANG, GCC, check_syntax
from programs import ROOT


def page_as_function(page):
    blocks = re.findall(r"^```cpp\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    return f"void {page.replace('-', '_')}() {{\n{''.join(blocks)}}}\n"


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_the_examples_compile(compiler):
    pages = "".join(map(page_as_function, ["language", "control-flow", "composing", "streaming"]))
    includes = "#include <clew/clew.h>\n#include <clew/stream.h>\n#include <iostream>\n"
    result = check_syntax(compiler, includes + "using namespace clew;\n" + pages)
    assert result.returncode == 0, result.stderr
