"""What the tables of Clew against ONNX Runtime share. A row has a case for `one` thread and a case for `two`."""

from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any

import machine
from clew_bench import passed, speedup
from page import duration, paragraph, ratio, times

Row = dict[str, Any]

COLUMNS = ["Clew", "ORT", "Ratio, 1 thread", "Ratio, 2 threads", "Clew's gain from 2"]


def setting(seconds: float) -> str:
    return (
        f"Clew {machine.clew_version()} and ONNX Runtime (ORT) {machine.ort_version()} on {machine.hardware()}. "
        f"Each timing lasts {seconds:g} s."
    )


def heading(measured_with: str) -> str:
    return paragraph(f"{measured_with} Times are for one thread. A ratio is ORT's time over Clew's; a loss is bold.")


def factors(row: Row) -> tuple[float, float, float]:
    one, two = row["one"], row["two"]
    return speedup(one), speedup(two), one["native_us"] / two["native_us"]


def is_timed(row: Row) -> bool:
    return passed(row["one"], row["two"])


def factor_cells(one: float, two: float, gain: float) -> list[str]:
    return [ratio(one), ratio(two), times(gain)]


def cells(row: Row) -> list[str]:
    if not is_timed(row):
        return ["**fails**"] + [""] * (len(COLUMNS) - 1)
    # The only message of a case that passes is about ORT.
    remark = " (wrong results)" if row["one"]["message"] else ""
    return [duration(row["one"]["native_us"]), duration(row["one"]["ort_us"]) + remark, *factor_cells(*factors(row))]


def mean_cells(rows: Sequence[Row]) -> list[str]:
    """A mean that left out a failure would flatter, so then there is none."""
    if not all(map(is_timed, rows)):
        return []
    return ["", "", *factor_cells(*map(geometric_mean, zip(*map(factors, rows), strict=True)))]
