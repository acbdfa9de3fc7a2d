"""Models in ONNX's text syntax, and sessions of ONNX Runtime with and without Clew's provider."""

import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort

import clew

#: Such as 24 for ONNX Runtime 1.24.
RELEASE = int(ort.__version__.split(".")[1])
RELU = "g (float[n,4] x) => (float[n,4] y) { y = Relu(x) }"
#: Counts up to its input, so a large one takes as good as for ever.
COUNT = """g (int64 trips) => (double total) {
  zero = Constant<value = double {0}>()
  total = Loop(trips, "", zero) <body = b (int64 i, bool go, double sum) => (bool more, double next) {
    one = Constant<value = double {1}>()
    more = Identity(go)
    next = Add(sum, one)
  }>
}"""


def proto(graph: str) -> onnx.ModelProto:
    opsets = '"": 21, "ai.onnx.ml": 3, "com.microsoft": 1, "own": 1'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]>\n{graph}")


def model(graph: str, **weights: Any) -> bytes:
    parsed = proto(graph)
    parsed.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    contents: bytes = parsed.SerializeToString()
    return contents


@functools.cache
def clew_devices() -> list[Any]:
    ort.register_execution_provider_library(clew.get_ep_name(), clew.get_library_path())
    return [device for device in ort.get_ep_devices() if device.ep_name == clew.get_ep_name()]


def with_provider(source: bytes | Path, *, alone: bool = True, options: Any = None, **entries: str) -> Any:
    """If Clew is `alone`, a node that it leaves to ONNX Runtime is an error."""
    options = options or ort.SessionOptions()
    options.add_provider_for_devices(clew_devices(), entries)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1" if alone else "0")
    return ort.InferenceSession(source, options, enable_fallback=0)


def run_script(text: str, *arguments: object) -> subprocess.CompletedProcess[str]:
    """In a new Python that finds what this one does."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", textwrap.dedent(text), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120, check=False)
