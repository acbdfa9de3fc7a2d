"""Draws the yardstick's ratios on one thread as bars, grouped by class."""

import math
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from statistics import geometric_mean

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from against_ort import Row
from clew_bench import passed, speedup
from page import times

COLOURS = ["#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"]
STYLE = {
    # Otherwise the identifiers in the file are random.
    "svg.hashsalt": "clew",
    "font.size": 10,
    "axes.axisbelow": True,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "ytick.left": False,
}


def draw_class(axes: Axes, name: str, rows: Sequence[Row], top: int, colour: str) -> None:
    """Bars start at the line of equal speed, so a loss points left."""
    ratios = []
    for y, row in enumerate(rows, top):
        label, end = "fails", 1.0
        if passed(row["one"]):
            ratios.append(end := speedup(row["one"]))
            axes.barh(y, end - 1, left=1, height=0.72, color=colour)
            label = times(end)
        axes.annotate(label, (max(end, 1), y), xytext=(4, 0), textcoords="offset points", va="center_baseline")
    mean = f": geometric mean {times(geometric_mean(ratios))}" if len(ratios) == len(rows) else ""
    axes.annotate(
        name + mean, (1, top - 1), xytext=(4, 0), textcoords="offset points", va="center_baseline", weight="bold"
    )


def draw(rows: Sequence[Row], file: Path) -> None:
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(8, 1 + 0.28 * len(rows)), layout="constrained")
        axes = figure.subplots()
        positions: list[int] = []
        for number, (name, group) in enumerate(groupby(rows, itemgetter("class"))):
            members, top = list(group), len(positions) + number + 1
            draw_class(axes, name, members, top, COLOURS[number % len(COLOURS)])
            positions += range(top, top + len(members))
        axes.set_yticks(positions, [row["workload"] for row in rows])
        axes.set_ylim(positions[-1] + 0.7, -0.7)

        ratios = [1.0, *(speedup(row["one"]) for row in rows if passed(row["one"]))]
        low, high = min(ratios) / 1.25, max(10, 2.5 * max(ratios))
        decades = [10.0**power for power in range(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)]
        axes.set_xscale("log")
        axes.set_xticks(decades, [f"{decade:,g}\N{MULTIPLICATION SIGN}" for decade in decades])
        axes.tick_params(which="minor", labelbottom=False)
        axes.set_xlim(low, high)
        axes.grid(axis="x", color="0.9")
        axes.axvline(1, color="black", linewidth=1.2)
        axes.set_xlabel("Clew's speed over ONNX Runtime's, on one thread (log scale)")
        figure.savefig(file, metadata={"Date": None, "Creator": None})
