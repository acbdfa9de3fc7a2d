"""Times another runtime, in the environment of peers.yml."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import machine
from programs import BUILD

PYTHON = BUILD / "peers/bin/python"
#: By the name of the package.
PEERS = {"onnxruntime": "ORT", "openvino": "OpenVINO", "jax": "XLA"}
PEER_SETTINGS = {
    "ORT_DISABLE_TELEMETRY": "1",
    # Clew writes into its last outputs. A peer that allocates new ones should not pay for fresh pages.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**32),
}
#: Seconds to load and check a workload.
PATIENCE = 60

#: What time_peer.py prints: `us`, or a `fault` and its `detail`.
Outcome = dict[str, Any]


def time_peer(peer: str, folder: Path, seconds: float, *options: str) -> Outcome:
    """Each has a process of its own, so that its threads and its crashes affect no other."""
    command = [str(PYTHON), str(Path(__file__).with_name("time_peer.py")), peer, str(folder), str(seconds), *options]
    try:
        output = subprocess.check_output(command, env=os.environ | PEER_SETTINGS, timeout=PATIENCE + 10 * seconds)
        outcome: Outcome = json.loads(output.splitlines()[-1])
    except subprocess.TimeoutExpired as error:
        outcome = {"fault": "times out", "detail": str(error)}
    except subprocess.CalledProcessError as error:
        outcome = {"fault": "crashes", "detail": str(error)}
    if "fault" in outcome:
        print(f"{folder.name}: {PEERS[peer]}: {outcome['fault']}: {outcome['detail']}", file=sys.stderr)
    return outcome


def versions() -> dict[str, str]:
    packages = json.loads(machine.output_of(PYTHON, "-m", "pip", "list", "--format=json"))
    return {package["name"]: package["version"] for package in packages}
