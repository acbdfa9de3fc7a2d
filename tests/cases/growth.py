"""Graphs whose sizes or indices grow with each node. `growth.py OUT [TIMES]` writes them, TIMES as long, as folders."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from case_writer import Case

CONSTANTS = f"""<int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] last = {{-1}}, int64[1] end = {{{2**63 - 1}}},
  int64[2] fixed = {{640, 480}}>"""


def chain(name: str, ports: str, count: int, step: str, x: Any, y: Any) -> Case:
    """`step` is the text of the nodes from {a} to {b}, with {i} for its number."""
    names = ["x", *(f"v{i}" for i in range(1, count)), "y"]
    nodes = "\n".join(step.format(a=a, b=b, i=i) for i, (a, b) in enumerate(pairwise(names)))
    return Case(name, f"{ports} {CONSTANTS} {{ own = Shape(x)  {nodes} }}", [x], [y])


def chains(times: int) -> Iterator[Case]:
    x: Any = np.arange(640 * 480).reshape(640, 480)
    y = x
    for _ in range(7 * times):
        y = y.T.reshape(640, 480)
    for shape, sizes in ("fixed", "640,480"), ("own", "n,m"):
        ports = f"(float[{sizes}] x) => (float[{sizes}] y)"
        step = f"t{{i}} = Transpose({{a}})  {{b}} = Reshape(t{{i}}, {shape})"
        yield chain(f"transposes_and_reshapes_to_{shape}_sizes", ports, 7 * times, step, x, y)

    x = y = np.ones((3, 8), np.float32)
    for _ in range(100 * times):
        y = np.concatenate([y, np.tanh(y[-1:])])
    step = "s{i} = Slice({a}, last, end)  t{i} = Tanh(s{i})  {b} = Concat<axis = 0>({a}, t{i})"
    yield chain("unrolled_appends", "(float[n,8] x) => (float[m,8] y)", 100 * times, step, x, y)

    x, count, ports = np.arange(300 * times), 100 * times, "(float[n] x) => (float[m] y)"
    step = "s{i} = Slice({a}, last, end)  t{i} = Slice({a}, zero, last)  {b} = Concat<axis = 0>(s{i}, t{i})"
    yield chain("unrolled_rolls", ports, 2 * count, step, x, np.roll(x, 2 * count))
    yield chain("slices_of_slices", ports, count, "{b} = Slice({a}, one, last)", x, x[count:-count])
    yield chain(
        "additions", ports, 50 * count, "k{i} = Constant<value_float = 1.0>() {b} = Add({a}, k{i})", x, x + 50 * count
    )
    step = "{b} = MaxPool<kernel_shape = [2]>({a})"
    yield chain("pools_of_pools", "(float[1,1,n] x) => (float[1,1,m] y)", count, step, [[x]], [[x[count:]]])


def pieces(count: int) -> Iterator[Case]:
    names = [f"x{i}" for i in range(count)]
    for name, rows, sizes in ("pieces_of_unknown_lengths", (), "n{0}"), ("rows_of_unknown_lengths", (2,), "b{0},n{0}"):
        inputs = ", ".join(f"float[{sizes.format(i)}] x{i}" for i in range(count))
        graph = f"({inputs}) => (float[{sizes.format('')}] y) {{ y = Concat<axis = -1>({', '.join(names)}) }}"
        parts = [np.full((*rows, i % 4), i) for i in range(count)]
        yield Case(name, graph, parts, [np.concatenate(parts, -1)])
    graph = f"""(float[n] x, int64[{count}] lengths) => (float[m] y) {{
      {", ".join(names)} = Split(x, lengths)  y = Concat<axis = 0>({", ".join(reversed(names))}) }}"""
    yield Case("split_by_lengths_from_the_call", graph, [np.arange(count), np.ones(count)], [np.arange(count)[::-1]])


def cases(times: int = 1) -> list[Case]:
    return [*chains(times), *pieces(100 * times)]


if __name__ == "__main__":
    for case in cases(*map(int, sys.argv[2:])):
        case.write(Path(sys.argv[1]))
