"""Times the published models and the yardstick from Python and through the plugin. `make bench-python` runs it."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from statistics import geometric_mean

import machine
import published_report
from case_folders import NAMES, write_one_node_case, yardstick_folders
from clew_bench import empty_cache
from page import duration, paragraph, ratio, table
from peer_process import PYTHON, versions
from report import Report, Results, announce

THREADS = (1, 2)
#: Microseconds, by the way of calling.
Times = dict[str, float]


def time_case(folder: Path, seconds: float) -> list[Times]:
    """On each number of threads. The plugin is excused only where ONNX Runtime cannot load the model."""
    announce(folder.name)
    all_times = []
    with empty_cache() as cache:
        for threads in THREADS:
            command = [
                str(PYTHON),
                str(Path(__file__).with_name("time_python.py")),
                str(folder),
                str(threads),
                str(seconds),
            ]
            settings = {"CLEW_CACHE_DIR": cache, "ORT_DISABLE_TELEMETRY": "1"}
            outcome = json.loads(subprocess.check_output(command, env=os.environ | settings).splitlines()[-1])
            faults = outcome["faults"]
            if "session" in faults or ("plugin" in faults and "ort" not in faults):
                sys.exit(f"{folder.name}: {faults}")
            print(f"  {outcome}", file=sys.stderr)
            all_times.append(outcome["us"])
    return all_times


def measure(only: Collection[str], seconds: float) -> Results:
    published = [(name, published_report.FOLDER / case) for case, name in published_report.CLASS_OF.items()]
    cases = [(name, folder) for name, folder in published if not only or folder.name in only]
    cases += [(folder.parent.name.removeprefix("other_"), folder) for folder in yardstick_folders(only)]
    return {
        "setting": f"The wheel beside ONNX Runtime (ORT) {versions()['onnxruntime']}, on {machine.hardware()}.",
        "one_node": time_case(write_one_node_case(), seconds)[0],
        "rows": [{"class": name, "case": folder.name, "us": time_case(folder, seconds)} for name, folder in cases],
    }


def figures(cases: Sequence[Times], one_node: Times) -> list[str]:
    def excess(way: str, call: float) -> list[float]:
        return [each[way] / (each["cpp"] + call) for each in cases if way in each]

    def over(way: str) -> list[float]:
        return [each["ort"] / each[way] for each in cases if "ort" in each]

    def cell(values: list[float], worst: Callable[[list[float]], float], show: Callable[[float], str]) -> str:
        return f"{show(geometric_mean(values))} ({show(worst(values))})"

    def percent(factor: float) -> str:
        return f"{factor - 1:+.0%}"

    return [
        cell(excess("session", one_node["session"] - one_node["cpp"]), max, percent),
        cell(excess("plugin", one_node["ort"]), max, percent),
        cell(over("session"), min, ratio),
        cell(over("plugin"), min, ratio),
    ]


def describe(results: Results) -> str:
    one_node, lines = results["one_node"], []
    for name in dict.fromkeys(row["class"] for row in results["rows"]):
        for i, threads in enumerate(THREADS):
            cases = [row["us"][i] for row in results["rows"] if row["class"] == name]
            lines.append([name, str(threads), *figures(cases, one_node)])
    took = {way: duration(time) for way, time in one_node.items()}
    note = (
        f"{results['setting']} A model of one node takes {took['cpp']} from C++, {took['session']} in Clew's session, "
        f"{took['ort']} in ORT's and {took['plugin']} through the plugin. The first two columns of figures are the "
        "time beyond that of C++ and one such call: the session's own, and ORT's for the plugin. The last two are "
        "ORT's time over Clew's. Each is a geometric mean, with the worst case in brackets."
    )
    columns = ["Session's excess", "Plugin's excess", "Session's speed", "Plugin's speed"]
    return f"{paragraph(note)}\n\n{table(['Class', 'Threads'], columns, lines)}"


if __name__ == "__main__":
    Report("python", [*published_report.CLASS_OF, *NAMES], measure, describe).main(__doc__)
