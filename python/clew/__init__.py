"""ONNX models as native code: a session that stands in for onnxruntime's, and a provider that plugs into it."""

from clew._native import (
    DeviceArray,
    Error,
    InvalidArgument,
    LibraryFiles,
    Model,
    NodeArg,
    OutputError,
    QuantizeResult,
    Stopped,
    __version__,
)
from clew.models import compile_library, grad, jacobian, load, quantize, quantize_int8
from clew.options import ExecutionMode, GraphOptimizationLevel, RunOptions, SessionOptions, set_default_logger_severity
from clew.provider import get_available_providers, get_device, get_ep_name, get_ep_names, get_library_path
from clew.session import InferenceSession, ModelMetadata, explain
from clew.stream import Stream

__all__ = [
    "DeviceArray",
    "Error",
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "InvalidArgument",
    "LibraryFiles",
    "Model",
    "ModelMetadata",
    "NodeArg",
    "OutputError",
    "QuantizeResult",
    "RunOptions",
    "SessionOptions",
    "Stopped",
    "Stream",
    "__version__",
    "compile_library",
    "explain",
    "get_available_providers",
    "get_device",
    "get_ep_name",
    "get_ep_names",
    "get_library_path",
    "grad",
    "jacobian",
    "load",
    "quantize",
    "quantize_int8",
    "set_default_logger_severity",
]
