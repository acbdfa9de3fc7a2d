"""Test cases of one node, whose right outputs come from ONNX Runtime unless they are given."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import helper, numpy_helper

import numpy as np
from case_writer import write_data_set
from programs import faults, results

rng = np.random.default_rng(0)


def normal(*shape: int, dtype: Any = np.float32) -> Any:
    return np.asarray(rng.standard_normal(shape), dtype)


def whole(low: int, high: int, *shape: int, dtype: Any = np.int64) -> Any:
    return np.asarray(rng.integers(low, high, shape), dtype)


class Node:
    """An input is an array, a list or number (int64 or float), or None if it is left out."""

    def __init__(self, op: str, *inputs: Any, outputs: int = 1, expect: Sequence[Any] = (), **attributes: Any) -> None:
        domain, _, self.op = op.rpartition(".")
        arrays = {f"x{i}": x for i, x in enumerate(inputs) if x is not None}
        self.feeds = {name: as_array(x) for name, x in arrays.items()}
        self.expect = [as_array(y) for y in expect]
        names = [f"x{i}" if x is not None else "" for i, x in enumerate(inputs)]
        self.outputs = [f"y{i}" for i in range(len(expect) or outputs)]
        self.node = helper.make_node(self.op, names, self.outputs, domain=domain, **attributes)

    def model(self, *, is_open: bool) -> onnx.ModelProto:
        """An open model has every input and size at run time. In the other, only the first input is not constant."""
        fed = list(self.feeds)[: None if is_open else 1]
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim if is_open else x.shape
            )
            for name, x in self.feeds.items()
            if name in fed
        ]
        constants = [numpy_helper.from_array(x, name) for name, x in self.feeds.items() if name not in fed]
        graph = helper.make_graph(
            [self.node], "g", inputs, [onnx.ValueInfoProto(name=y) for y in self.outputs], constants
        )
        opsets = [helper.make_opsetid("", 26 if self.expect else 24), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def observe(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        model = self.model(is_open=False)
        model.opset_import[0].version = 21
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return session.run(None, {"x0": self.feeds["x0"]})

    def write(self, folder: Path, outputs: Sequence[Any], *, is_open: bool, exactly: bool = False) -> None:
        folder.mkdir()
        model = self.model(is_open=is_open)
        onnx.save(model, folder / "model.onnx")
        write_data_set(folder, 0, [self.feeds[x.name] for x in model.graph.input], outputs)
        # Random sums cancel, so an error is measured against the terms, which are about 1.
        is_half = any(y.dtype == np.float16 for y in outputs)
        tolerances = {"rtol": 0, "atol": 0} if exactly else {"rtol": 1e-3, "atol": 2e-3 if is_half else 2e-5}
        (folder / "data.json").write_text(json.dumps(tolerances))


def microsoft(op: str, *inputs: Any, **options: Any) -> Node:
    return Node(f"com.microsoft.{op}", *inputs, **options)


def as_array(x: Any) -> Any:
    array = np.asarray(x)
    return array.astype(np.float32) if array.dtype == np.float64 and not isinstance(x, np.ndarray) else array


def wrong_answers(folder: Path, nodes: Iterable[Node], *, exactly: bool = False) -> dict[str, str]:
    for number, node in enumerate(nodes):
        outputs = node.expect or node.observe()
        for is_open in (False, True):
            node.write(
                folder / f"{number}_{node.op}_{'open' if is_open else 'fixed'}",
                outputs,
                is_open=is_open,
                exactly=exactly,
            )
    return faults(folder, "--no-fallback")


def refusal(folder: Path, node: Node) -> str:
    """The message of a call whose inputs are all given at run time."""
    node.write(folder / "case", [np.zeros(0) for _ in node.outputs], is_open=True)
    case = results("test", folder, "--no-fallback")["case"]
    assert case["status"] == "error", case
    return str(case["message"])
