"""Quantized layers of many shapes and types, whose right outputs are worked out in NumPy's integers."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from case_writer import Case


@dataclass(frozen=True)
class Window:
    channels: int
    filters: int
    size: tuple[int, ...]
    taps: int
    stride: int = 1
    group: int = 1


WINDOWS = [
    Window(3, 17, (19, 14), 3, stride=2),
    Window(1, 5, (40,), 7),
    Window(22, 9, (5, 7), 1),
    Window(48, 64, (15, 12), 3),
    Window(24, 24, (9, 9), 3, group=24),
    Window(16, 12, (8, 6), 3, group=2),
    Window(12, 8, (8, 6), 3, group=2),
    Window(6, 4, (4, 5, 6), 3),
]
PRODUCTS = [(1, 300, 70), (37, 29, 33), (40, 64, 3)]
#: The types of the data and of the weights, and the lowest and highest weight.
FORMS = [
    ("uint8", "int8", -128, 127),
    ("uint8", "int8", -64, 64),
    ("int8", "int8", -128, 127),
    ("int8", "uint8", 0, 255),
]


def convolve(x: Any, w: Any, window: Window) -> Any:
    rank = len(window.size)
    padded = np.pad(x, [(0, 0)] * 2 + [(window.taps // 2,) * 2] * rank)
    views = np.lib.stride_tricks.sliding_window_view(padded, w.shape[2:], tuple(range(2, 2 + rank)))
    views = views[(slice(None),) * 2 + (slice(None, None, window.stride),) * rank]
    summed = [1, *range(2 + rank, 2 + 2 * rank)], list(range(1, 2 + rank))
    groups = zip(np.split(views, window.group, 1), np.split(w, window.group), strict=True)
    return np.moveaxis(np.concatenate([np.tensordot(a, b, summed) for a, b in groups], -1), -1, 1)


def extremes(random: np.random.Generator, low: int, high: int, shape: tuple[int, ...], dtype: str) -> Any:
    """Mostly the ends of the range, where products in pairs would saturate."""
    return np.clip(random.integers(2 * low - high, 2 * high - low + 1, shape), low, high).astype(dtype)


def layer(
    name: str, shape: Window | tuple[int, int, int], form: tuple[str, str, int, int], seed: int
) -> Iterator[Case]:
    """The sums themselves, and the same layer as QDQ. Its scales are powers of two, so ties round exactly."""
    random = np.random.default_rng(seed)
    data, kind, low, high = form
    if isinstance(shape, Window):
        rank = len(shape.size)
        x_shape, w_shape = (
            (2, shape.channels, *shape.size),
            (shape.filters, shape.channels // shape.group, *[shape.taps] * rank),
        )
        attributes = (
            f"<strides = {[shape.stride] * rank}, pads = {[shape.taps // 2] * 2 * rank}, group = {shape.group}>"
        )
        op, axis = "Conv", 0
    else:
        x_shape, w_shape, attributes, op, axis = shape[:2], shape[1:], "", "MatMul", 1
    limits = np.iinfo(data)
    x, w = extremes(random, limits.min, limits.max, x_shape, data), extremes(random, low, high, w_shape, kind)
    x_zero = np.array(random.integers(limits.min, limits.max), data)
    w_zero = np.array(random.integers(low, high) if seed % 3 == 0 else (low + high + 1) // 2, kind)
    a, b = x.astype(np.int64) - x_zero, w.astype(np.int64) - w_zero
    sums = convolve(a, b, shape) if isinstance(shape, Window) else a @ b

    sizes = ", ".join(["n" if seed % 2 else str(x_shape[0]), *map(str, x_shape[1:])])
    result = f"[{', '.join('?' * sums.ndim)}] y"
    weights = {"w": w, "x_zero": x_zero, "w_zero": w_zero}
    graph = f"({data}[{sizes}] x) => (int32{result}) {{ y = {op}Integer {attributes} (x, w, x_zero, w_zero) }}"
    yield Case(name, graph, [x], [sums], rtol=0, atol=0, weights=weights)

    scales = np.exp2(random.integers(-2, 1, w_shape[axis])).astype(np.float32)
    step = np.float32(np.exp2(np.ceil(np.log2(sums.std() / 200))))
    codes = np.rint(sums * scales.reshape(-1, *[1] * (sums.ndim - 2)) / step) + x_zero
    weights = {**weights, "w_zero": np.full(len(scales), w_zero), "one": np.float32(1), "scales": scales, "step": step}
    graph = f"""({data}[{sizes}] x) => ({data}{result}) {{
        a = DequantizeLinear(x, one, x_zero)  b = DequantizeLinear <axis = {axis}> (w, scales, w_zero)
        p = {op} {attributes} (a, b)  y = QuantizeLinear(p, step, x_zero) }}"""
    yield Case(name + "_qdq", graph, [x], [np.clip(codes, limits.min, limits.max)], rtol=0, atol=0, weights=weights)


def cases() -> Iterator[Case]:
    shapes: list[Window | tuple[int, int, int]] = [*WINDOWS, *PRODUCTS]
    for seed, (form, shape) in enumerate(itertools.product(FORMS, shapes)):
        yield from layer(f"layer{seed}", shape, form, seed)
