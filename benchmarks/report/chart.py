"""Draws the ratios on one thread as bars, grouped by class."""

from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from against_ort import Row, by_class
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


def draw(rows: Sequence[Row], caption: str, file: Path) -> None:
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(8, 1 + 0.24 * len(rows)), layout="constrained")
        axes = figure.subplots()
        positions: list[int] = []
        for number, (name, members) in enumerate(by_class(rows).items()):
            top = len(positions) + number + 1
            draw_class(axes, name, members, top, COLOURS[number % len(COLOURS)])
            positions += range(top, top + len(members))
        axes.set_yticks(positions, [row["case"] for row in rows])
        axes.set_ylim(positions[-1] + 0.7, -0.7)

        ratios = [1.0, *(speedup(row["one"]) for row in rows if passed(row["one"]))]
        low, high = min(ratios) / 1.25, max(5, 1.5 * max(ratios))
        ticks = [digit * 10.0**power for power in range(-2, 4) for digit in (1, 2, 5)]
        axes.set_xscale("log")
        axes.set_xticks(ticks, [f"{tick:,g}\N{MULTIPLICATION SIGN}" for tick in ticks])
        axes.tick_params(which="minor", labelbottom=False)
        axes.set_xlim(low, high)
        axes.grid(axis="x", color="0.9")
        axes.axvline(1, color="black", linewidth=1.2)
        axes.set_xlabel(f"Clew's speed over ONNX Runtime's, on one thread (log scale)\n{caption}")
        figure.savefig(file, metadata={"Date": None, "Creator": None})
