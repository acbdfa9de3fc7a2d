"""Times the yardstick against the newest ONNX Runtime, OpenVINO and XLA. `make bench-peers` runs it."""

import os
import sys
from collections.abc import Collection
from pathlib import Path

import machine
from case_folders import NAMES, write_one_node_case, yardstick_folders
from clew_bench import bench, empty_cache, passed
from page import duration, paragraph, ratio, table, times
from peer_process import PEERS, Outcome, time_peer, versions
from report import Report, Results, announce

IN_JAX = {"one_node", "kalman", "viterbi", "black_scholes", "heat_stencil", "n_body", "rotary_norm"}
#: The share of a time from which the overhead of a call gets a mark.
NOTABLE_OVERHEAD = 0.1


def time_peers(folder: Path, seconds: float) -> dict[str, Outcome]:
    return {peer: time_peer(peer, folder, seconds) for peer in PEERS if peer != "jax" or folder.name in IN_JAX}


def setting(seconds: float) -> str:
    version = versions()
    return (
        f"Clew {machine.clew_version()}, ONNX Runtime (ORT) {version['onnxruntime']}, OpenVINO {version['openvino']} "
        f"and XLA from JAX {version['jax']}, on one core of {machine.hardware()}. Each timing lasts {seconds:g} s."
    )


def measure(only: Collection[str], seconds: float) -> Results:
    # Every process below inherits this one core. XLA has no other way to limit its threads.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    overheads = time_peers(write_one_node_case(), seconds)
    if any("fault" in outcome for outcome in overheads.values()):
        sys.exit("a peer cannot run a model of one node, so its installation is broken")
    rows = []
    for folder in yardstick_folders(only):
        announce(folder.name)
        with empty_cache() as cache:
            (clew,) = bench([folder], 1, seconds, cache)
        rows.append({"workload": folder.name, "clew": clew, "peers": time_peers(folder, seconds)})
    return {"setting": setting(seconds), "overhead_us": {peer: overheads[peer]["us"] for peer in PEERS}, "rows": rows}


def peer_cell(row: Results, peer: str, overhead: float) -> str:
    outcome: Outcome = row["peers"].get(peer, {})
    if "us" not in outcome:
        return str(outcome.get("fault", ""))
    mark = "†" if overhead > NOTABLE_OVERHEAD * outcome["us"] else ""
    return ratio(outcome["us"] / row["clew"]["native_us"]) + mark if passed(row["clew"]) else "**Clew fails**"


def losses(results: Results) -> list[str]:
    """Includes each win that the peer's overhead could explain."""
    found = []
    for row in results["rows"]:
        if not passed(row["clew"]):
            found.append(f"`{row['workload']}`, which Clew fails")
            continue
        own = row["clew"]["native_us"]
        for peer, outcome in row["peers"].items():
            if "us" in outcome and outcome["us"] - results["overhead_us"][peer] < own:
                how = times(outcome["us"] / own) if outcome["us"] < own else "only without the overhead of its call"
                found.append(f"`{row['workload']}` to {PEERS[peer]} ({how})")
    return found


def describe(results: Results) -> str:
    overheads = results["overhead_us"]
    lines = [
        [f"`{row['workload']}`", *(peer_cell(row, peer, overheads[peer]) for peer in PEERS)] for row in results["rows"]
    ]
    costs = ", ".join(f"{duration(overheads[peer])} in {name}" for peer, name in PEERS.items())
    return "\n\n".join(
        [
            paragraph(
                f"{results['setting']} A peer's time is that of its fastest way to right results. "
                "A ratio is the peer's time over Clew's; a loss is bold."
            ),
            table(["Workload"], [*PEERS.values()], lines),
            paragraph(
                f"† Clew is called from C++ and the peers from Python, where a model of one node takes {costs}. "
                f"That overhead is more than {NOTABLE_OVERHEAD:.0%} of the peer's time in a marked ratio."
            ),
            paragraph(f"Losses: {'; '.join(losses(results)) or 'none'}."),
        ]
    )


if __name__ == "__main__":
    Report("peers", NAMES, measure, describe).main(__doc__)
