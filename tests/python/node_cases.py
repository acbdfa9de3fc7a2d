"""ONNX's conformance cases, through its own runner. `python node_cases.py` prints how many pass, and the rest."""

import ctypes
import unittest
import warnings
from collections import Counter
from typing import Any

import onnx
import onnx.backend.test
import onnxruntime as ort
from onnx import numpy_helper
from onnx.backend.base import Backend, BackendRep
from small_models import with_provider

import clew.backend
import numpy as np

UNLOADABLE = "ONNX Runtime cannot load it"


def to_ort(value: Any) -> Any:
    """ONNX Runtime's Python takes no array whose type NumPy lacks."""
    if isinstance(value, np.generic):
        value = np.asarray(value)
    if not isinstance(value, np.ndarray) or value.dtype.isbuiltin != 2:
        return value
    tensor = numpy_helper.from_array(value)
    result = ort.OrtValue.ortvalue_from_shape_and_type(value.shape, tensor.data_type)
    ctypes.memmove(result.data_ptr(), tensor.raw_data, len(tensor.raw_data))
    return result


def from_ort(value: Any) -> Any:
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    return numpy_helper.to_array(onnx.TensorProto(dims=value.shape(), data_type=value.element_type(), raw_data=data))


class PluginSession(BackendRep):
    def __init__(self, model: onnx.ModelProto) -> None:
        self.session = with_provider(model.SerializeToString())
        types = [output.type.tensor_type.elem_type for output in model.graph.output]
        self.gives_rare_types = max(types) >= onnx.TensorProto.BFLOAT16

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        feed = {port.name: to_ort(value) for port, value in zip(self.session.get_inputs(), inputs, strict=False)}
        if not self.gives_rare_types:
            return tuple(self.session.run(None, feed))
        values = {
            name: ort.OrtValue.ortvalue_from_numpy(x) if isinstance(x, np.ndarray) else x for name, x in feed.items()
        }
        return tuple(map(from_ort, self.session.run_with_ort_values(None, values)))


class Plugin(Backend):
    """ONNX Runtime with Clew's provider alone."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PluginSession:
        try:
            return PluginSession(model)
        except Exception:
            try:
                ort.InferenceSession(model.SerializeToString(), enable_fallback=0)
            except Exception as error:
                raise RuntimeError(f"{UNLOADABLE}: {error}") from None
            raise


def outcomes(backend: Any) -> dict[str, str]:
    """The error of each case, which is empty if it passes. The runner's real models are downloads, and left out."""
    ort.set_default_logger_severity(4)
    with warnings.catch_warnings(action="ignore"):
        suites = onnx.backend.test.BackendTest(backend).test_cases
    found = {}
    for suite in (suite for name, suite in suites.items() if "RealModel" not in name):
        for name in unittest.defaultTestLoader.getTestCaseNames(suite):
            if not name.endswith("_cpu"):
                continue
            result = unittest.TestResult()
            suite(name).run(result)
            found[name.removesuffix("_cpu")] = "".join(
                text for _, text in result.errors + result.failures + result.skipped
            )
    return found


if __name__ == "__main__":
    for title, backend in (("clew.backend", clew.backend), (f"the plugin on {ort.__version__}", Plugin)):
        errors = outcomes(backend)
        kinds = Counter(UNLOADABLE if UNLOADABLE in text else "fail" if text else "pass" for text in errors.values())
        print(title, dict(kinds))
        for name, text in errors.items():
            if text and UNLOADABLE not in text:
                print(f"  {name}: {text.strip().splitlines()[-1][-200:]}")
