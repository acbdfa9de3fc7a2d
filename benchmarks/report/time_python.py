"""Times one case from C++, in Clew's session, and in ONNX Runtime with and without the plugin, and prints JSON.

It runs in the peers' environment, with the wheel installed.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime as ort

import clew
from clew_bench import bench
from peer_case import PeerCase
from time_peer import median_seconds

#: The ways take turns, and the best turn of each counts, as the machine's speed drifts.
TURNS = 3
#: Seconds in which the idle threads of one way stop spinning.
PAUSE = 0.05


def open_session(way: str, file: Path, threads: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    if way == "plugin":
        options.add_provider_for_devices(
            [each for each in ort.get_ep_devices() if each.ep_name == clew.get_ep_name()], {}
        )
    return (
        clew.InferenceSession(file, options)
        if way == "session"
        else ort.InferenceSession(file, options, enable_fallback=0)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("threads", type=int)
    parser.add_argument("seconds", type=float, help="for each way")
    arguments = parser.parse_args()
    ort.register_execution_provider_library(clew.get_ep_name(), clew.get_library_path())
    case, turn = PeerCase(arguments.folder), arguments.seconds / TURNS
    calls: dict[str, Callable[[], Any]] = {}
    faults = {}
    for way in ("session", "plugin", "ort"):
        try:
            calls[way] = partial(open_session(way, case.file, arguments.threads).run, None, case.inputs)
            outputs = calls[way]()
            # Its own results are no concern here.
            if way != "ort":
                case.check(outputs)
        except Exception as error:
            faults[way] = " ".join(str(error).split())[:300]
            calls.pop(way, None)

    times: dict[str, list[float]] = {way: [] for way in ["cpp", *calls]}
    for _ in range(TURNS):
        # The command shares its time between Clew and ONNX Runtime.
        (native,) = bench([arguments.folder], arguments.threads, 2 * turn, os.environ["CLEW_CACHE_DIR"])
        times["cpp"].append(native["native_us"])
        for way, call in calls.items():
            call()
            times[way].append(1e6 * median_seconds(call, turn))
            time.sleep(PAUSE)
    print(json.dumps({"us": {way: min(each) for way, each in times.items()}, "faults": faults}))


if __name__ == "__main__":
    main()
