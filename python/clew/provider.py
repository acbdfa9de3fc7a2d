"""Clew and ONNX Runtime: the plugin for it, and the fallback to it."""

from importlib.util import find_spec
from pathlib import Path

from clew import _native

CLEW_PROVIDER = "ClewExecutionProvider"
CPU_PROVIDER = "CPUExecutionProvider"


def get_ep_name() -> str:
    """The name of the execution provider, for `onnxruntime.register_execution_provider_library` and `providers`."""
    return CLEW_PROVIDER


def get_ep_names() -> list[str]:
    return [CLEW_PROVIDER]


def get_library_path() -> str:
    """The shared library that holds the execution provider. It needs no Python, so any host can load it."""
    return str(_native.library_path)


def get_available_providers() -> list[str]:
    """Those that `clew.InferenceSession` takes. Both mean Clew's native code."""
    return [CLEW_PROVIDER, CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def _use_installed_onnxruntime() -> None:
    """The package is not imported, and its library is loaded only for a node that has no native code."""
    package = find_spec("onnxruntime")
    for folder in (package and package.submodule_search_locations) or []:
        for library in Path(folder).glob("capi/libonnxruntime.so*"):
            _native.set_default_ort_library(library)


_use_installed_onnxruntime()
