"""Formats figures as Markdown, and puts them on the performance page."""

import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from programs import ROOT

PAGE = ROOT / "docs/performance.md"
README = ROOT / "README.md"


def rounded(value: float) -> str:
    """Three significant digits, but never an exponent."""
    return f"{value:,.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def duration(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3), ("µs", 1)):
        if microseconds >= size:
            return f"{rounded(microseconds / size)} {unit}"
    return f"{rounded(microseconds * 1e3)} ns"


def times(factor: float) -> str:
    return f"{rounded(factor)}\N{MULTIPLICATION SIGN}"


def ratio(factor: float) -> str:
    """A loss is bold."""
    return f"**{times(factor)}**" if factor < 1 else times(factor)


def table(labels: Sequence[str], figures: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The columns of labels come first. A short row ends in empty cells."""
    rule = ["---"] * len(labels) + ["--:"] * len(figures)
    lines = [[*labels, *figures], rule, *([*row] + [""] * (len(rule) - len(row)) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False)


def rewrite(marker: str, text: str, page: Path = PAGE) -> None:
    opening, closing = f"<!-- {marker} -->", f"<!-- /{marker} -->"
    before, _, rest = page.read_text().partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        sys.exit(f"{page} needs {opening} and then {closing}")
    page.write_text(f"{before}{opening}\n\n{text}\n\n{closing}{after}")
