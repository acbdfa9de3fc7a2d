"""Checks and times one peer on one test case, and prints the outcome as JSON. It runs in the peers' environment."""

import argparse
import json
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any, Protocol

from peer_case import Call, PeerCase
from peer_runtimes import WAYS

#: In seconds, as in `clew bench`.
SHORTEST_BATCH = 50e-6
FEWEST_BATCHES = 5


def median_seconds(run: Callable[[], object], budget: float) -> float:
    timer, calls = timeit.Timer(run), 1
    samples: list[float] = []
    while budget > 0 or len(samples) < FEWEST_BATCHES:
        batch = timer.timeit(calls)
        budget -= batch
        if batch < SHORTEST_BATCH:
            calls *= 2
        else:
            samples.append(batch / calls)
    return median(samples)


class Checker(Protocol):
    def check(self, outputs: Sequence[Any]) -> None:
        """Raises AssertionError unless they are right."""


def try_way(prepare: Callable[[], Call], case: Checker, seconds: float) -> dict[str, Any]:
    fault = "cannot load"
    try:
        call = prepare()
        fault = "cannot run"
        call.run()
        case.check(call.outputs())
        time = median_seconds(call.run, seconds)
        case.check(call.outputs())
    except AssertionError as error:
        return {"fault": "wrong results", "detail": " ".join(str(error).split())[:400]}
    except Exception as error:
        return {"fault": fault, "detail": " ".join(str(error).split())[:400]}
    return {"us": 1e6 * time}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=WAYS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seconds", type=float, help="shared by the peer's ways of running the case")
    parser.add_argument("--first", action="store_true", help="stop at the first way that gives right results")
    arguments = parser.parse_args()
    case = PeerCase(arguments.folder)
    ways, outcomes = WAYS[arguments.peer](case), {}
    for name, way in ways.items():
        outcomes[name] = try_way(way, case, arguments.seconds / (1 if arguments.first else len(ways)))
        if arguments.first and "us" in outcomes[name]:
            break
    fastest = min(outcomes.values(), key=lambda outcome: outcome.get("us", float("inf")))
    print(json.dumps(fastest | {"ways": outcomes}))


if __name__ == "__main__":
    main()
