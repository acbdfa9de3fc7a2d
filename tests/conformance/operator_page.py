"""Writes docs/operators.md from the native back end's operator table and the results of ONNX's test suites.

Run it with `make docs`.
"""

import json
import re
from collections import Counter
from typing import Any

import onnx
from suites import EXCEPTIONS, SUITES, Outcome, outcomes

from programs import ROOT

PAGE = ROOT / "docs/operators.md"
#: What follows this line is generated.
MARKER = "<!-- `make docs` writes the rest of this page. -->\n"
#: Import turns these into something else.
REPLACED = {
    "Constant": "a constant",
    "ai.onnx.ml.ZipMap": "native, at an output",
    "ai.onnx.ml.CategoryMapper": "native",
}


def qualified(domain: str, op: str) -> str:
    return op if domain in ("", "ai.onnx") else f"{domain}.{op}"


def table_rows() -> set[str]:
    sources = "".join(path.read_text() for path in (ROOT / "src/native/lower").glob("*.cpp"))
    tables = re.findall(r"^Operators \w+\(\) \{.*?\}\n\n", sources, re.MULTILINE | re.DOTALL)
    return set(re.findall(r'\{\s*"((?:[a-z]+\.)*[A-Z]\w*)",', "".join(tables)))


def declared_operators() -> dict[str, bool]:
    """Whether each has a function body."""
    operators = {
        qualified(schema.domain, schema.name): schema.has_function or schema.has_context_dependent_function  # type: ignore[attr-defined]
        for schema in onnx.defs.get_all_schemas()
        if not schema.deprecated or schema.domain == "ai.onnx.ml"
    }
    files = [json.loads((ROOT / f"src/ops/{name}.json").read_text()) for name in ("microsoft", "nchwc")]
    return operators | {
        qualified(each.get("domain", file["domain"]), each["name"]): False
        for file in files
        for each in file["operators"]
    }


def sole_operator(outcome: Outcome) -> str | None:
    names = {qualified(node.domain, node.op_type) for node in onnx.load(outcome.folder / "model.onnx").graph.node}
    return names.pop() if len(names) == 1 else None


def table(heading: list[str], rows: list[list[Any]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def generated(results: list[Outcome]) -> str:
    suites = []
    for suite in SUITES:
        own = [each for each in results if each.folder.parent.name == suite]
        suites.append([f"`{suite}`", len(own), sum(each.is_native for each in own), sum(each.passes for each in own)])
    exceptions = [
        [
            f"`{pattern}`",
            sum(each.exception == pattern for each in results),
            "yes" if known.passes else "no",
            known.reason,
        ]
        for pattern, known in EXCEPTIONS.items()
    ]
    cases = [(sole_operator(each), each.is_native) for each in results if each.folder.parent.name == "node"]
    total, native, rows = Counter(op for op, _ in cases), Counter(op for op, passes in cases if passes), table_rows()
    operators = []
    for op, has_body in sorted(declared_operators().items(), key=lambda item: (item[0].rpartition(".")[0], item[0])):
        is_expanded = has_body and (native[op] or not total[op])
        how = (
            "native"
            if op in rows
            else "native, from its function body"
            if is_expanded
            else REPLACED.get(op, "ONNX Runtime")
        )
        operators.append([op, how, f"{native[op]} of {total[op]}" if total[op] else ""])
    return (
        f"\n## Conformance\n\nThe suites of the `onnx` {onnx.__version__} package, through `clew test`:\n\n"
        + table(["Suite", "Cases", "Pass with `--no-fallback`", "Pass"], suites)
        + "\nEvery case that does not pass natively:\n\n"
        + table(["Cases", "Count", "Pass with fallback", "Reason"], exceptions)
        + "\n## Every operator\n\nThe last column counts the `node` cases that use this operator alone.\n\n"
        + table(["Operator", "Runs as", "Pass natively"], operators)
    )


def page(results: list[Outcome]) -> str:
    return PAGE.read_text().partition(MARKER)[0] + MARKER + generated(results)


if __name__ == "__main__":
    PAGE.write_text(page(outcomes()))
