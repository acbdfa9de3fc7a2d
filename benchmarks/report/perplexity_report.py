"""Scores the chat example's model with weights of each width. `make bench-perplexity` runs it."""

from collections.abc import Collection

from machine import output_of
from page import rounded, table
from programs import BUILD, ROOT
from report import Report, Results

#: 0 stands for the weights as they are published.
WIDTHS = ["0", "8", "6", "5", "4", "3", "2"]


def measure(only: Collection[str], _seconds: float) -> Results:
    command = BUILD / "examples/chat", "--perplexity", ROOT / "examples/chat/alice.txt", "--bits"
    return {bits: float(output_of(*command, bits).split()[1]) for bits in only or WIDTHS}


def describe(results: Results) -> str:
    columns = ["As published" if bits == "0" else bits for bits in results]
    return table(["Bits"], columns, [["Perplexity", *map(rounded, results.values())]])


if __name__ == "__main__":
    Report("perplexity", WIDTHS, measure, describe).main(__doc__)
