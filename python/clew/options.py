"""ONNX Runtime's ways of giving options, and what they mean to Clew."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from clew import _native
from clew.provider import CLEW_PROVIDER, CPU_PROVIDER

ProviderOptions = Mapping[str, Any]
Providers = Sequence[str | tuple[str, ProviderOptions]]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """As onnxruntime's. The fields after `operator_libraries` tune parts that Clew does not have, and do nothing."""

    intra_op_num_threads: int = 0
    config_entries: dict[str, str] = field(default_factory=dict)
    initializers: dict[str, Any] = field(default_factory=dict)
    free_dimensions: dict[str, int] = field(default_factory=dict)
    operator_libraries: list[str] = field(default_factory=list)

    inter_op_num_threads: int = 0
    graph_optimization_level: int = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: int = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    use_deterministic_compute: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""

    def add_session_config_entry(self, key: str, value: str) -> None:
        self.config_entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        if key not in self.config_entries:
            raise RuntimeError(f"the session options have no entry {key!r}")
        return self.config_entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self.free_dimensions[name] = size

    def add_initializer(self, name: str, value: Any) -> None:
        """Takes the place of a weight. It is an array or an `OrtValue`."""
        self.initializers[name] = value.numpy().copy() if hasattr(value, "numpy") else value

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any]) -> None:
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        self.operator_libraries.append(os.fspath(path))


class RunOptions(_native.RunOptions):
    def add_run_config_entry(self, key: str, value: str) -> None:
        """Does nothing. In onnxruntime these tune its memory and its providers."""


def set_default_logger_severity(severity: int) -> None:
    """Does nothing, as Clew keeps no log."""


def entries_of(options: ProviderOptions) -> dict[str, str]:
    return {name: str(value) for name, value in options.items()}


def session_entries(options: Any) -> dict[str, str]:
    """From Clew's `SessionOptions` or onnxruntime's."""
    entries = {"threads": str(options.intra_op_num_threads)}
    try:
        if options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1":
            entries["fallback"] = "0"
    except RuntimeError:
        pass
    return entries


def provider_entries(providers: Providers | None, options: Sequence[ProviderOptions] | None) -> dict[str, str]:
    """Those that are given for Clew's provider. Like onnxruntime, it passes over one that it lacks, with a warning."""
    if isinstance(providers, str):
        raise TypeError("`providers` must be a list of names")
    if options is not None and len(options) != len(providers or []):
        raise ValueError("`providers` and `provider_options` must have the same length")
    entries: dict[str, str] = {}
    for position, provider in enumerate(providers or []):
        name, own = (provider, options[position] if options else {}) if isinstance(provider, str) else provider
        if name == CLEW_PROVIDER:
            entries |= entries_of(own)
        elif name != CPU_PROVIDER:
            warnings.warn(f"Clew has no {name}, so the model runs on the CPU", stacklevel=4)
    return entries
