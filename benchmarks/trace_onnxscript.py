"""Times ONNX Script on the graph of trace.cpp: from a function's source to the bytes of a model.

Needs `pip install onnxscript`. Python's own compiling of the source, and the imports, are not counted.
"""

import argparse
import importlib.util
import sys
import tempfile
import time
from pathlib import Path

HEAD = """
from onnxscript import FLOAT, opset18 as op

def chain(x: FLOAT["n", 8], w: FLOAT[8, 8]) -> FLOAT["n", 8]:
    y = x
"""
FOUR_NODES = "    y = op.Relu(op.MatMul(y, w) + x) * y\n"


def seconds_per_node(nodes: int, rounds: int) -> float:
    script = importlib.import_module("onnxscript").script
    with tempfile.TemporaryDirectory() as folder:
        # ONNX Script reads a function's source from its file.
        source = Path(folder) / "chain.py"
        source.write_text(HEAD + FOUR_NODES * (nodes // 4) + "    return y\n")
        spec = importlib.util.spec_from_file_location("chain", source)
        if not spec or not spec.loader:
            raise ImportError(source)
        module = sys.modules["chain"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        best = float("inf")
        for _ in range(rounds):
            start = time.perf_counter()
            model = script()(module.chain).to_model_proto()
            model.SerializeToString()
            best = min(best, time.perf_counter() - start)
    return best / len(model.graph.node)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", nargs="*", type=int, default=[1_000, 10_000])
    parser.add_argument("--rounds", type=int, default=3, help="the fastest one counts")
    arguments = parser.parse_args()
    for nodes in arguments.nodes:
        print(f"{nodes:>7} nodes: {seconds_per_node(nodes, arguments.rounds) * 1e6:.1f} us a node")


if __name__ == "__main__":
    main()
