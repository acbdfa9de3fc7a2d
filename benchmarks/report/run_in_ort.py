"""Runs the data sets of one test-case folder in ONNX Runtime, for peak_memory.py to watch."""

import sys
from pathlib import Path

from peer_case import read_inputs
from peer_runtimes import open_ort_session

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    session = open_ort_session(folder / "model.onnx")
    for data_set in sorted(folder.glob("test_data_set_*")):
        session.run(None, read_inputs(data_set))
