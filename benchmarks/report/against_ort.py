"""What the tables of Clew against ONNX Runtime share. A row has a case for `one` thread and a case for `two`."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from statistics import geometric_mean
from typing import Any

import machine
from clew_bench import is_compared, passed, speedup
from page import duration, paragraph, ratio, table

Row = dict[str, Any]

THREADS = ("one", "two")
COLUMNS = ["Clew", "ORT", "Ratio, 1 thread", "Ratio, 2 threads"]


def setting(seconds: float) -> str:
    return (
        f"Clew {machine.clew_version()} and ONNX Runtime (ORT) {machine.ort_version()} on {machine.hardware()}. "
        f"Each timing lasts {seconds:g} s."
    )


def heading(measured_with: str) -> str:
    return paragraph(f"{measured_with} Times are for one thread. A ratio is ORT's time over Clew's; a loss is bold.")


def is_timed(row: Row) -> bool:
    return passed(row["one"], row["two"])


def cells(row: Row) -> list[str]:
    if not is_timed(row):
        return ["**fails**"] + [""] * (len(COLUMNS) - 1)
    if not is_compared(row["one"], row["two"]):
        return [duration(row["one"]["native_us"]), "cannot load"] + [""] * (len(COLUMNS) - 2)
    # The only message of a case that passes is about ORT.
    remark = " (wrong results)" if row["one"]["message"] else ""
    ratios = [ratio(speedup(row[threads])) for threads in THREADS]
    return [duration(row["one"]["native_us"]), duration(row["one"]["ort_us"]) + remark, *ratios]


def mean_ratios(rows: Sequence[Row]) -> list[str]:
    """A mean that left out a failure would flatter, so then there is none."""
    compared = [row for row in rows if is_compared(row["one"], row["two"])]
    if not compared or not all(map(is_timed, rows)):
        return ["" for _ in THREADS]
    return [ratio(geometric_mean(speedup(row[threads]) for row in compared)) for threads in THREADS]


def mean_cells(rows: Sequence[Row]) -> list[str]:
    return ["", "", *mean_ratios(rows)]


def by_class(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return {name: list(group) for name, group in groupby(rows, itemgetter("class"))}


def headline(rows: Iterable[Row], heading: str, labels: Mapping[str, str]) -> str:
    """The README's table: the means of the classes that have labels."""
    lines = [[labels[name], *mean_ratios(group)] for name, group in by_class(rows).items() if name in labels]
    return table([heading], ["One thread", "Two threads"], lines)
