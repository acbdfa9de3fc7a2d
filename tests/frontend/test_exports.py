"""libclew exports its API and nothing else."""

import re
from pathlib import Path

from lifting import cache_entry
from programs import BUILD, ROOT, run

HEADERS = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
# A class that is defined, or a function that is declared outside any class.
DECLARED = set(re.findall(r"^(?:class|struct) (?:\[\[\w+\]\] )?(\w+)\b(?!;)", HEADERS, re.MULTILINE))
DECLARED |= set(re.findall(r"^[^\s/#][^(\n]*?(\w+)\(", HEADERS, re.MULTILINE))


def symbols(library):
    options = ["--dynamic", "--defined-only", "--demangle", "--just-symbols"]
    return set(run(Path(cache_entry("CMAKE_NM")), *options, BUILD / "lib" / library).stdout.splitlines())


def is_public(symbol):
    found = re.match(r"(?:[\w ]+ for )?clew::(?:quant::)?(\w+)", symbol)
    return found and found[1] in DECLARED | {"op", "detail", "operator"}


def test_all_that_is_exported_is_in_the_public_headers():
    assert sorted(symbol for symbol in symbols("libclew.so") if not is_public(symbol)) == []


def test_every_function_of_the_public_headers_is_exported():
    functions = {symbol for symbol in symbols("clew/libclew_whole.so") if re.match(r"clew::[\w:\[\]]+\(", symbol)}
    # src/quant has functions that share a name with a public one.
    public = {symbol for symbol in functions if is_public(symbol) and not re.match(r"clew::quant::[a-z_]+\(", symbol)}
    assert len(public) > 300
    assert sorted(public - symbols("libclew.so")) == [], "add these to cmake/clew.map"
