"""A few lines over onnx.helper, so that a workload reads as its formula."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from numpy.typing import ArrayLike, NDArray
from onnx import helper, numpy_helper

import numpy as np

OPSET = 21
IR_VERSION = 10
F32, I64, U8, BOOL = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.UINT8, onnx.TensorProto.BOOL
END = np.iinfo(np.int64).max

Body = Callable[..., Sequence[Any]]


def binary(op: str, reflected: bool = False) -> Callable[[Value, Any], Any]:
    return lambda a, b: a.model.node(op, *((b, a) if reflected else (a, b)))


@dataclass
class Value:
    model: Model
    name: str

    __add__, __radd__ = binary("Add"), binary("Add", reflected=True)
    __sub__, __rsub__ = binary("Sub"), binary("Sub", reflected=True)
    __mul__, __rmul__ = binary("Mul"), binary("Mul", reflected=True)
    __truediv__, __rtruediv__ = binary("Div"), binary("Div", reflected=True)
    __matmul__, __rmatmul__ = binary("MatMul"), binary("MatMul", reflected=True)
    # Makes NumPy leave `array @ value` to the reflected operators.
    __array_ufunc__ = None


class Model:
    """`m.Relu(x)` adds a node. Python floats are float32 and Python ints are int64."""

    def __init__(self, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.ids = itertools.count()
        self.scopes: list[list[onnx.NodeProto]] = [[]]
        self.initializers: list[onnx.TensorProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.feeds: dict[str, NDArray[Any]] = {}
        self.opsets = {"": OPSET}
        self.tolerance = 1e-3  # absolute, as a share of the mean magnitude of an output

    def __getattr__(self, op: str) -> Callable[..., Any]:
        return lambda *inputs, **attributes: self.node(op, *inputs, **attributes)

    def fresh(self) -> Value:
        return Value(self, f"v{next(self.ids)}")

    def normal(self, *shape: int, scale: float = 1.0) -> NDArray[np.float32]:
        return (self.rng.standard_normal(shape) * scale).astype(np.float32)

    def uniform(self, low: float, high: float, *shape: int) -> NDArray[np.float32]:
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def input(self, name: str, data: NDArray[Any], dims: Sequence[str | int] | None = None) -> Value:
        element = helper.np_dtype_to_tensor_dtype(data.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, dims or data.shape))
        self.feeds[name] = data
        return Value(self, name)

    def value(self, x: Value | ArrayLike) -> Value:
        if isinstance(x, Value):
            return x
        data = np.asarray(x)
        if data.dtype == np.float64:
            data = data.astype(np.float32)
        constant = self.fresh()
        self.initializers.append(numpy_helper.from_array(data, constant.name))
        return constant

    def node(self, op: str, *inputs: Any, outputs: int = 1, domain: str = "", **attributes: Any) -> Any:
        names = ["" if x is None else self.value(x).name for x in inputs]
        results = [self.fresh() for _ in range(outputs)]
        self.scopes[-1].append(helper.make_node(op, names, [r.name for r in results], domain=domain, **attributes))
        return results[0] if outputs == 1 else results

    def subgraph(self, body: Body, parameters: list[onnx.ValueInfoProto]) -> onnx.GraphProto:
        self.scopes.append([])
        results = [self.Identity(r) for r in body(*[Value(self, p.name) for p in parameters])]
        outputs = [helper.make_empty_tensor_value_info(r.name) for r in results]
        return helper.make_graph(self.scopes.pop(), self.fresh().name, parameters, outputs)

    def untyped(self, count: int) -> list[onnx.ValueInfoProto]:
        return [helper.make_empty_tensor_value_info(self.fresh().name) for _ in range(count)]

    def branch(self, condition: Value, then: Callable[[], Value], otherwise: Callable[[], Value]) -> Any:
        return self.If(
            condition,
            then_branch=self.subgraph(lambda: [then()], []),
            else_branch=self.subgraph(lambda: [otherwise()], []),
        )

    def loop(self, trips: int, condition: Value | bool, state: Sequence[Any], body: Body) -> Any:
        """body(i, *state) gives [condition, *state, *scan outputs]."""
        counters = [helper.make_tensor_value_info(self.fresh().name, t, []) for t in (I64, BOOL)]
        graph = self.subgraph(lambda i, _, *s: body(i, *s), counters + self.untyped(len(state)))
        return self.Loop(trips, condition, *state, body=graph, outputs=len(graph.output) - 1)

    def scan(self, state: Sequence[Any], sequences: Sequence[Value], body: Body, **attributes: Any) -> Any:
        """body(*state, *elements) gives [*state, *scan outputs]."""
        graph = self.subgraph(body, self.untyped(len(state) + len(sequences)))
        return self.Scan(
            *state, *sequences, body=graph, num_scan_inputs=len(sequences), outputs=len(graph.output), **attributes
        )

    def linear(self, x: Value, inputs: int, outputs: int) -> Any:
        return x @ self.normal(inputs, outputs, scale=inputs**-0.5) + self.normal(outputs, scale=0.1)

    def conv(
        self,
        x: Value,
        inputs: int,
        outputs: int,
        size: int,
        stride: int = 1,
        pad: int | None = None,
        group: int = 1,
        gain: float = 2.0,
    ) -> Any:
        fan_in = inputs // group * size * size
        weights = self.normal(outputs, inputs // group, size, size, scale=(gain / fan_in) ** 0.5)
        pads = [size // 2 if pad is None else pad] * 4
        return self.Conv(x, weights, self.normal(outputs, scale=0.1), strides=[stride] * 2, pads=pads, group=group)

    def layer_norm(self, x: Value, width: int) -> Any:
        return self.LayerNormalization(x, self.uniform(0.8, 1.2, width), self.normal(width, scale=0.1))

    def save(self, folder: Path, results: Sequence[Value]) -> None:
        """Writes ONNX's test-case layout. Expected values: ONNX Runtime, optimisations off."""
        names = [r.name for r in results]
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.scopes[0], folder.name, self.inputs, outputs, self.initializers)
        opsets = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, self.feeds)
        for output, data in zip(model.graph.output, expected, strict=True):
            element = helper.np_dtype_to_tensor_dtype(data.dtype)
            output.CopyFrom(helper.make_tensor_value_info(output.name, element, [None] * data.ndim))
        onnx.checker.check_model(model, full_check=True)

        data_set = folder / "test_data_set_0"
        data_set.mkdir(parents=True, exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        for kind, tensors in (("input", self.feeds.items()), ("output", zip(names, expected, strict=True))):
            for i, (name, data) in enumerate(tensors):
                onnx.save_tensor(numpy_helper.from_array(data, name), str(data_set / f"{kind}_{i}.pb"))
        scale = min([np.abs(d).mean() for d in expected if d.dtype.kind == "f" and d.size], default=0)
        (folder / "data.json").write_text(json.dumps({"rtol": 1e-3, "atol": float(self.tolerance * scale)}))
