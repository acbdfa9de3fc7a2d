"""Times derivatives in Clew, JAX, PyTorch and CasADi. `make bench-derivatives` runs it.

The peers' times are kept in build/derivatives/peers until their code or a task's inputs change, or it is deleted.
"""

import hashlib
import json
import os
import sys
from collections.abc import Collection
from pathlib import Path
from statistics import geometric_mean
from subprocess import check_output

import gradients

import machine
import numpy as np
from clew_bench import bench, empty_cache, passed
from page import duration, paragraph, ratio, table, times
from peer_process import PEER_SETTINGS
from programs import BUILD, ROOT
from report import Report, Results, announce
from task_folder import assert_agree, read_arrays

PROGRAM = BUILD / "benchmarks/derivatives"
FOLDER = BUILD / "derivatives"
SOURCES = ROOT / "benchmarks/derivatives"
ENVIRONMENTS = {"JAX": "peers", "PyTorch": "exporter", "CasADi": "peers"}
#: The most that a gradient should cost, in calls of its function.
DEAREST_GRADIENT = 3.5

TASKS = {
    "gmm-small": "Gaussian mixture: 5 components, 2 dimensions",
    "gmm-large": "Gaussian mixture: 100 components, 64 dimensions",
    "ba-small": "Bundle adjustment: 31,843 observations",
    "ba-large": "Bundle adjustment: 204,472 observations",
    "lstm-small": "LSTM: 2 layers",
    "lstm-large": "LSTM: 6 layers",
    "ode-small": "ODE: 1,000 unknowns, 10 steps",
    "ode-large": "ODE: 10,000 unknowns, 100 steps",
    "jacobian-small": "Jacobian: layers of 6, 32, 32, 4",
    "jacobian-large": "Jacobian: layers of 32, 256, 256, 32",
    "hessian-small": "Hessian: layers of 6, 32, 32, 4",
    "hessian-large": "Hessian: layers of 32, 256, 256, 32",
    "lenet": "A step of training LeNet",
}
GRADIENTS = ("gmm", "lstm", "ode", "lenet")
MODELS = {
    "minilm": "MiniLM on 128 tokens, by its embeddings, four matrices and a scale",
    "resnet-image": "ResNet-18, by the image",
    "resnet-weights": "ResNet-18, by all weights",
}


def fingerprint(peer: str, folder: Path) -> str:
    inputs = [*sorted(folder.glob("arguments/*")), *sorted(folder.glob("constants/*"))]
    files = [SOURCES / f"in_{peer.lower()}.py", SOURCES / "formulas.py", *inputs]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def time_ways(peer: str, folder: Path, seconds: float, arrays: Path) -> Results:
    announce(f"{folder.name} in {peer}")
    python = BUILD / ENVIRONMENTS[peer] / "bin/python"
    command = [str(each) for each in (python, SOURCES / "time_ways.py", peer, folder, seconds, arrays)]
    # With no mapped blocks, the largest results cost no fresh pages either.
    environment = os.environ | PEER_SETTINGS | {"MALLOC_MMAP_MAX_": "0"}
    outcome: Results = json.loads(check_output(command, env=environment).splitlines()[-1])
    ways = outcome["ways"]
    for name, way in ways.items():
        print(f"  {name}: {duration(way['us']) if 'us' in way else way}", file=sys.stderr)
    right = [way["us"] for way in ways.values() if "us" in way]
    if ways and not right:
        sys.exit(f"{folder.name}: no way of {peer} gives Clew's results")
    return outcome | ({"us": min(right)} if right else {})


def time_peer(peer: str, folder: Path, seconds: float) -> Results:
    """Also checks Clew's results against the peer's, which may be those of an earlier run."""
    record = FOLDER / "peers" / f"{folder.name}.{peer}.json"
    arrays, key = record.with_suffix(".npz"), fingerprint(peer, folder)
    record.parent.mkdir(exist_ok=True)
    outcome: Results = json.loads(record.read_text()) if record.exists() else {}
    if outcome.get("key") != key:
        outcome = time_ways(peer, folder, seconds, arrays) | {"key": key}
        record.write_text(json.dumps(outcome, indent=1))
    if "us" in outcome:
        expected, function = [*np.load(arrays).values()], read_arrays(folder / "function")
        assert_agree(function, expected[: len(function)])
        for way in "derivative", "eager":
            assert_agree(read_arrays(folder / way), expected)
    return outcome


def time_task(name: str, seconds: float) -> Results:
    announce(name)
    machine.output_of(PROGRAM, "--save", FOLDER, name)
    peers = {peer: time_peer(peer, FOLDER / name, seconds) for peer in ENVIRONMENTS}
    figures = machine.output_of(PROGRAM, "--eager", "--seconds", seconds, name).splitlines()[-1].split()[1:]
    columns = "function_us", "derivative_us", "ratio", "eager_us", "compile_ms"
    return dict(zip(columns, map(float, figures), strict=True)) | {"peers": peers}


def time_model(name: str, seconds: float) -> Results:
    announce(name)
    with empty_cache() as cache:
        function, gradient = bench(gradients.write_cases(name, FOLDER / name), 1, seconds, cache)
    if not passed(function, gradient):
        sys.exit(f"{name} does not give PyTorch's results")
    return {"function_us": function["native_us"], "derivative_us": gradient["native_us"]}


def measure(only: Collection[str], seconds: float) -> Results:
    # Every process below inherits this one core. XLA has no other way to limit its threads.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    return {
        "machine": f"Clew {machine.clew_version()}, on one core of {machine.hardware()}",
        "tasks": {name: time_task(name, seconds) for name in TASKS if not only or name in only},
        "models": {name: time_model(name, seconds) for name in MODELS if not only or name in only},
    }


def own_cells(row: Results, is_gradient: bool) -> list[str]:
    cost = row["derivative_us"] / row["function_us"]
    marked = f"**{times(cost)}**" if is_gradient and cost > DEAREST_GRADIENT else times(cost)
    return [duration(row["function_us"]), duration(row["derivative_us"]), marked]


def lead(row: Results) -> float:
    return float(min(peer["us"] for peer in row["peers"].values() if "us" in peer) / row["derivative_us"])


def describe_tasks(tasks: Results, setting: str) -> list[str]:
    rows = [
        [
            TASKS[name],
            *own_cells(row, name.startswith(GRADIENTS)),
            *(duration(peer["us"]) if "us" in peer else "" for peer in row["peers"].values()),
            ratio(lead(row)),
            duration(row["eager_us"]),
            duration(row["compile_ms"] * 1e3),
        ]
        for name, row in tasks.items()
    ]
    rows.append(["Geometric mean", *[""] * (3 + len(ENVIRONMENTS)), ratio(geometric_mean(map(lead, tasks.values())))])
    versions = {f"{name} {peer['version']}": None for row in tasks.values() for name, peer in row["peers"].items()}
    headings = ["Function", "Derivative", "Cost", *ENVIRONMENTS, "Best peer over Clew", "Eager", "Compiling"]
    return [paragraph(f"{', '.join(versions)} and {setting}."), table(["Task"], headings, rows)]


def describe(results: Results) -> str:
    parts = describe_tasks(results["tasks"], results["machine"]) if results["tasks"] else []
    if results["models"]:
        rows = [[MODELS[name], *own_cells(row, True)] for name, row in results["models"].items()]
        parts.append(table(["Made by `clew grad`"], ["Function", "Gradient", "Cost"], rows))
    return "\n\n".join(parts)


if __name__ == "__main__":
    Report("derivatives", [*TASKS, *MODELS], measure, describe).main(__doc__)
