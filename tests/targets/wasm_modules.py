"""Compiles models to WebAssembly, and calls them under node."""

import base64
import json
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper
from portable_models import Call

import numpy as np
from programs import clew, run

Array = NDArray[Any]
Tensors = dict[str, Array]
NODE = Path("node")
HERE = Path(__file__).parent


def array_name(dtype: np.dtype[Any]) -> str:
    """What JavaScript lacks passes as its bits."""
    if dtype in (np.float32, np.float64):
        return f"Float{8 * dtype.itemsize}Array"
    return f"{'Big' if dtype.itemsize == 8 else ''}{'Int' if dtype.kind == 'i' else 'Uint'}{8 * dtype.itemsize}Array"


def encode(array: Array) -> dict[str, Any]:
    if array.dtype.kind in "OU":
        return {"array": "Array", "data": array.ravel().tolist(), "dims": array.shape}
    data = base64.b64encode(numpy_helper.from_array(array).raw_data).decode()
    return {"array": array_name(array.dtype), "data": data, "dims": array.shape}


def decode(tensor: dict[str, Any]) -> Array:
    if tensor["type"] == "string":
        return np.array(tensor["data"], object).reshape(tensor["dims"])
    name = {"float32": "float", "float64": "double"}.get(tensor["type"], tensor["type"])
    kind, data = TensorProto.DataType.Value(name.upper()), base64.b64decode(tensor["data"])
    array = numpy_helper.to_array(TensorProto(data_type=kind, dims=tensor["dims"], raw_data=data))
    assert tensor["array"] == array_name(array.dtype)
    return array


class Module:
    def __init__(self, model: Path, path: Path, *options: object) -> None:
        clew("compile", model, "-o", path, "--target", "wasm32", *options)
        self.wasm, self.script = path.with_suffix(".wasm"), path.with_suffix(".mjs")

    def drive(self, driver: list[object], calls: list[Tensors | None]) -> Any:
        """Gives node the module and the calls after `driver`, and reads the JSON that it prints."""
        file = self.script.with_suffix(".json")
        file.write_text(json.dumps([feeds and {name: encode(x) for name, x in feeds.items()} for feeds in calls]))
        return json.loads(run(NODE, *driver, self.script, file).stdout)

    def calls(self, *calls: Tensors | None) -> list[Any]:
        """The results of each call on one session, or the text of its error. None resets the session."""
        outcomes = self.drive([HERE / "calls.mjs"], list(calls))
        return [each if isinstance(each, str) else {name: decode(y) for name, y in each.items()} for each in outcomes]

    def replay(self, calls: list[Call]) -> list[Any]:
        return self.calls(*(step for call in calls for step in [None] * call.resets + [call.inputs]))

    def evaluate(self, body: str) -> Any:
        """What an async function returns. It has `create`, a `session`, and `wasm`, which is the file's URL."""
        script = f"""import create from "{self.script.as_uri()}";
            const [session, wasm] = [await create(), new URL("{self.wasm.as_uri()}")];
            console.log(JSON.stringify(await (async () => {{ {body} }})()));"""
        return json.loads(run(NODE, "--input-type=module", "--eval", script).stdout)


def assert_same(actual: Tensors | str, expected: Tensors, rtol: float = 0, atol: float = 0) -> None:
    assert not isinstance(actual, str), actual
    assert actual.keys() == expected.keys()
    for name, right in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (right.dtype, right.shape), name
        if right.dtype.kind in "biuO":
            np.testing.assert_array_equal(actual[name], right, name)
        else:
            np.testing.assert_allclose(actual[name].astype(float), right.astype(float), rtol, atol, err_msg=name)


def read_data_set(folder: Path) -> tuple[Tensors, Tensors]:
    """The inputs and the right outputs, in a folder of an ONNX test case."""
    graph = onnx.load(folder.parent / "model.onnx", load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}

    def read(side: str, ports: Any) -> Tensors:
        names = [port.name for port in ports if side == "output" or port.name not in weights]
        return {
            name: numpy_helper.to_array(onnx.load_tensor(folder / f"{side}_{i}.pb")) for i, name in enumerate(names)
        }

    return read("input", graph.input), read("output", graph.output)


def check_case(case: Path, module: Module) -> None:
    """Runs an ONNX test case through its module."""
    settings = json.loads((case / "data.json").read_text()) if (case / "data.json").exists() else {}
    inputs, outputs = zip(*map(read_data_set, sorted(case.glob("test_data_set_*"))), strict=True)
    for actual, expected in zip(module.calls(*inputs), outputs, strict=True):
        assert_same(actual, expected, settings.get("rtol", 1e-3), settings.get("atol", 1e-7))
