"""Loading models, and making other models and libraries of them."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol

from clew import _native
from clew._native import LibraryFiles, Model, QuantizeResult
from clew.options import entries_of


class Message(Protocol):
    """Such as an `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...


Source = Model | str | os.PathLike[str] | bytes | bytearray | memoryview | Message
Feed = Mapping[str, Any]


def load(source: Source) -> Model:
    """From a file in ONNX's binary or text form, from its contents, or from an `onnx.ModelProto`."""
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return _native.load(source)
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(bytes(source))
    if hasattr(source, "SerializeToString"):
        return Model(source.SerializeToString())
    raise TypeError(f"a model must be a path, bytes, a clew.Model or an onnx.ModelProto, not {type(source).__name__}")


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def grad(model: Source, wrt: str | Sequence[str], of: str | Sequence[str] = ()) -> Model:
    """A model that also takes `adj_NAME` for each output in `of`, and gives `adj_NAME` for each name in `wrt`.

    Those are inputs or weights. `of` may be left out if the model has one output.
    """
    return _native.with_gradients(load(model), _names(wrt), _names(of))


def jacobian(model: Source, wrt: str | Sequence[str], of: str | Sequence[str] = ()) -> Model:
    """A model that also gives `dOF/dWRT` for each pair, with the axes of the first and then those of the second."""
    return _native.with_jacobians(load(model), _names(wrt), _names(of))


def quantize(
    model: Source,
    *,
    bits: int = 4,
    block: int = 32,
    zero_points: bool = True,
    round_activations: bool = False,
    min_size: int = 4096,
    standard_operators: bool = False,
    samples: Iterable[Feed] = (),
) -> QuantizeResult:
    """Stores the large matrices in blocks of 2 to 8 bits. The error is measured on the samples, if there are any."""
    calls = [dict(sample) for sample in samples]
    return _native.quantize(
        load(model), bits, block, zero_points, round_activations, min_size, standard_operators, calls
    )


def quantize_int8(model: Source, samples: Iterable[Feed], *, min_size: int = 4096) -> QuantizeResult:
    """Rounds weights and activations to bytes, as standard QDQ. The samples set the range of each activation."""
    return _native.quantize_int8(load(model), [dict(sample) for sample in samples], min_size)


def compile_library(
    model: Source,
    path: str | os.PathLike[str],
    *,
    shared: bool = False,
    target: str = "",
    cpus: str | Sequence[str] = (),
    samples: Feed | None = None,
    state: Mapping[str, str] | None = None,
    initial: Feed | None = None,
    max: Mapping[str, int] | None = None,
    precision: Literal["exact", "fast"] = "exact",
    winograd: bool = True,
    device: Literal["cpu", "cuda", "opencl"] = "cpu",
) -> LibraryFiles:
    """For the path `DIR/NAME`, writes `DIR/NAME.h` and `DIR/libNAME.a`, or whatever the target has in their place."""
    files = _native.compile_library(
        load(model),
        path,
        shared,
        target,
        _names(cpus),
        dict(samples or {}),
        list((state or {}).items()),
        dict(initial or {}),
        dict(max or {}),
        (entries_of({"precision": precision, "winograd": winograd, "device": device}), []),
    )
    if files.warning:
        warnings.warn(files.warning, stacklevel=2)
    return files
