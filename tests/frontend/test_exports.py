"""libclew exports its API and nothing else."""

import json
import re
from pathlib import Path

from lifting import cache_entry
from programs import BUILD, ROOT, run

HEADERS = "".join(path.read_text() for path in (ROOT / "include").rglob("*.h"))
# A class that is defined, or a function that is declared outside any class.
DECLARED = set(re.findall(r"^(?:class|struct) (?:CLEW_API )?(\w+)\b(?!;)", HEADERS, re.MULTILINE))
DECLARED |= set(re.findall(r"^[^\s/#][^(\n]*?(\w+)\(", HEADERS, re.MULTILINE))


def symbols(*files_and_options):
    """The type of each defined symbol, by its name."""
    listing = run(Path(cache_entry("CMAKE_NM")), "--defined-only", "--demangle", *files_and_options).stdout
    return {name: kind for kind, name in re.findall(r"^[0-9a-f]+ (\w) (.*)", listing, re.MULTILINE)}


def exported():
    return set(symbols("--dynamic", BUILD / "lib/libclew.so"))


def is_public(symbol):
    found = re.match(r"(?:[\w ]+ for )?clew::(?:quant::)?(\w+)", symbol)
    return found and found[1] in DECLARED | {"op", "detail", "operator"}


def test_all_that_is_exported_is_in_the_public_headers():
    of_the_plugin = ["CreateEpFactories", "ReleaseEpFactory"]
    assert sorted(symbol for symbol in exported() if not is_public(symbol)) == of_the_plugin


def test_every_function_of_the_public_headers_is_exported():
    outputs = [BUILD / entry["output"] for entry in json.loads((BUILD / "compile_commands.json").read_text())]
    defined = symbols(*(path for path in outputs if path.is_relative_to(BUILD / "src")))
    functions = {name for name, kind in defined.items() if kind == "T" and re.match(r"clew::[\w:\[\]]+\(", name)}
    # src/quant has functions that share a name with a public one.
    public = {symbol for symbol in functions if is_public(symbol) and not re.match(r"clew::quant::[a-z_]+\(", symbol)}
    assert len(public) > 300
    assert sorted(public - exported()) == [], "mark these with CLEW_API"
