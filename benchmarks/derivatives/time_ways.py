"""time_ways.py PEER FOLDER SECONDS OUT.npz checks and times each of a peer's ways to do a task, and prints JSON.

It runs in the peer's environment, and saves the peer's results.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from task_folder import TaskFolder
from time_peer import try_way

if __name__ == "__main__":
    name, folder, seconds, results = sys.argv[1:]
    peer, task = import_module(f"in_{name.lower()}"), TaskFolder(Path(folder))
    outcomes = {way: try_way(prepare, task, float(seconds)) for way, prepare in peer.ways(task).items()}
    np.savez(results, *task.confirmed)
    print(json.dumps({"version": peer.VERSION, "ways": outcomes}))
