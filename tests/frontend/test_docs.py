"""The C++ in the manual compiles."""

import re

import pytest

from compilers import CLANG, GCC, check_syntax
from programs import ROOT

HEADERS = [
    "clew/clew.h",
    "clew/debug.h",
    "clew/library.h",
    "clew/linalg.h",
    "clew/numpy.h",
    "clew/quant/int8.h",
    "clew/shaped.h",
    "clew/stop.h",
    "clew/stream.h",
    "clew/transforms.h",
    "iostream",
]
# The code in architecture.md is Clew's own, and not a user's.
PAGES = sorted(path.stem for path in (ROOT / "docs").glob("*.md") if path.stem != "architecture")
# The blocks of these pages stand alone, and use names that they do not declare.
GIVEN = {
    "quantized-types": "Tensor<float> x, xs, ys, matrix, table, photos; Tensor<int64_t> ids; Tensor<uint32_t> kinds;"
    "Tensor<quant::Bit> cells;",
}


def blocks_of(page):
    return re.findall(r"^```cpp\n(.*?)^```", (ROOT / "docs" / f"{page}.md").read_text(), re.MULTILINE | re.DOTALL)


def source_of(page):
    """A block that defines a function stays as it is. The others make up one function, in their order."""
    definitions, statements = GIVEN.get(page, ""), ""
    for block in blocks_of(page):
        if re.search(r"^[\w:<>]+ \w+\(.*\) \{$", block, re.MULTILINE):
            # The headers are in by now, so including one again does nothing, even inside a namespace.
            definitions += block
        else:
            statements += f"{{\n{block}}}\n" if page in GIVEN else block
    return f"namespace page_{page.replace('-', '_')} {{\n{definitions}\nvoid statements() {{\n{statements}}}\n}}\n"


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_the_examples_compile(compiler):
    assert blocks_of("tutorial")
    includes = "".join(f"#include <{header}>\n" for header in HEADERS)
    result = check_syntax(compiler, includes + "using namespace clew;\n" + "".join(map(source_of, PAGES)))
    assert result.returncode == 0, result.stderr
