"""Times the yardstick against ONNX Runtime, and writes its tables. `make bench` runs it."""

from collections.abc import Collection
from statistics import median

import against_ort
from against_ort import Row
from case_folders import NAMES, for_bfloat16, is_held_out, write_one_node_case, yardstick_folders
from clew_bench import BRIEFLY, Case, bench, empty_cache, on_one_and_two_threads, passed
from page import README, duration, paragraph, rewrite, table, times
from report import Report, Results, announce

HEADLINES = {
    "control": "Control flow: filters, searches, decoding loops",
    "small": "Small: policies, recurrent cells, trees",
    "fused": "Element-wise work and reductions",
}
START_COLUMNS = ["Cold start", "Warm start", "ORT's load"]


def measure(only: Collection[str], seconds: float) -> Results:
    one_node = write_one_node_case()
    rows = []
    for folder in yardstick_folders(only):
        announce(folder.name)
        with empty_cache() as cache:
            # The first case of a process also pays for starting each library.
            first_cold, cold = bench([one_node, folder], 1, BRIEFLY, cache)
            first_warm, warm = bench([one_node, folder], 1, BRIEFLY, cache)
            (fast,) = bench([for_bfloat16(folder)], 1, seconds, cache, "--precision=fast")
            calls = on_one_and_two_threads(folder, seconds, cache)
        starts = {"cold": cold, "warm": warm, "first_cold": first_cold, "first_warm": first_warm}
        rows.append({"class": folder.parent.name, "workload": folder.name, "fast": fast, **calls, **starts})
    return {"setting": against_ort.setting(seconds), "rows": rows}


def start_times(cold: Case, warm: Case) -> list[float]:
    """In microseconds. ORT's is from the run in which the file has been read before."""
    return [1e3 * cold["compile_ms"], 1e3 * warm["compile_ms"], 1e3 * warm["ort_load_ms"]]


def start_cells(row: Row) -> list[str]:
    cases = row["cold"], row["warm"]
    return [*map(duration, start_times(*cases))] if passed(*cases) else ["**fails**"]


def start_note(rows: list[Row]) -> str:
    note = "A start runs from the file to ready to run, with Clew's code cache empty (cold) or filled (warm)."
    firsts = [(row["first_cold"], row["first_warm"]) for row in rows]
    if samples := [start_times(*cases) for cases in firsts if passed(*cases)]:
        cold, warm, ort = (duration(median(column)) for column in zip(*samples, strict=True))
        note += (
            " The table leaves out what a process pays once: its first model, of one node, takes"
            f" {cold} cold, {warm} warm and {ort} in ORT."
        )
    return paragraph(note)


def cost_of_the_rules(rows: list[Row]) -> str:
    """Lists the workloads on which `fast` differs by more than runs do."""
    lines, others = [], []
    for row in rows:
        name = f"`{row['workload']}`"
        if not passed(row["one"], row["fast"]):
            lines.append([name, "**other results**"])
            continue
        exact, fast = row["one"]["native_us"], row["fast"]["native_us"]
        if 0.9 < exact / fast < 1.1:
            others.append(name)
        else:
            lines.append([name, times(exact / fast)])
    note = (
        "This is what `Precision::fast` gains on one thread over the default"
        f" [rules of accuracy](numerics.md#the-rules). The other {len(others)} workloads differ by less than 10%."
        " As products may then be of bfloat16, real outputs are only checked to 2% of their largest magnitude."
    )
    figures = table(["Workload"], ["Gain"], lines)
    return "\n\n".join(["### What the rules cost", paragraph(note), figures])


def describe(results: Results) -> str:
    lines = []
    for name, rows in against_ort.by_class(results["rows"]).items():
        label = f"{name.removeprefix('other_')}, held out" if is_held_out(name) else name
        lines += [[label, f"`{row['workload']}`", *against_ort.cells(row), *start_cells(row)] for row in rows]
        lines.append([f"*{label}*", "*geometric mean*", *against_ort.mean_cells(rows)])
    figures = table(["Class", "Workload"], against_ort.COLUMNS + START_COLUMNS, lines)
    notes = start_note(results["rows"]), cost_of_the_rules(results["rows"])
    return "\n\n".join([against_ort.heading(results["setting"]), figures, *notes])


def publish(results: Results) -> None:
    rewrite(
        "yardstick", against_ort.headline(results["rows"], "Models written for Clew's yardstick", HEADLINES), README
    )


if __name__ == "__main__":
    Report("yardstick", NAMES, measure, describe, publish).main(__doc__)
