"""The tasks in CasADi, with scalar (SX) and matrix (MX) expressions, interpreted and as generated C.

Its matrices are stored by columns, so each one here is the transpose of the task's array, and shares its memory.
"""

import subprocess
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import casadi as ca

import formulas
import numpy as np
from peer_case import Call
from peer_runtimes import Ways
from task_folder import TaskFolder

VERSION = ca.__version__
#: Scalar expressions with more multiplications than this are not tried, as their C would not compile in time.
MOST_SCALAR_PRODUCTS = 5000
SECONDS_TO_COMPILE = 90

#: Each takes a symbol for each of a task's arguments, and gives the results.
Spellings = dict[str, Callable[..., Sequence[Any]]]


def function_of(kind: Any, body: Any, *shapes: tuple[int, ...]) -> Any:
    symbols = [kind.sym(f"x{i}", *shape) for i, shape in enumerate(shapes)]
    return ca.Function("task", symbols, list(body(*symbols)), {"cse": True})


def with_gradient(value: Any, *varied: Any) -> list[Any]:
    return [value, *ca.reverse([value], varied, [[1]])[0]]


def kinds(products: int) -> list[Any]:
    return [ca.MX, ca.SX] if products <= MOST_SCALAR_PRODUCTS else [ca.MX]


def gmm(task: TaskFolder) -> Spellings:
    (components, dimensions), points = task.arguments[1].shape, len(task.arguments[4])
    places = formulas.triangle_places(dimensions)

    def log_likelihoods(offsets: Any, means: Any, entries: Any, x: Any) -> Any:
        rows = []
        for k in range(components):
            by_columns = entries[[place - 1 for place in places.T.flat if place], k]
            factor = type(x)(ca.Sparsity.lower(dimensions), by_columns)
            whitened = factor @ (x - ca.repmat(means[:, k], 1, x.shape[1]))
            rows.append(offsets[k] - 0.5 * ca.sum1(whitened * whitened))
        peak = rows[0]
        for row in rows[1:]:
            peak = ca.fmax(peak, row)
        return [peak + ca.log(sum(ca.exp(row - peak) for row in rows))]

    def log_posterior(kind: Any, log_weights: Any, means: Any, log_diagonals: Any, below: Any, x: Any) -> Any:
        entries = ca.vertcat(ca.exp(log_diagonals), below)
        shared = log_weights - ca.logsumexp(log_weights) + ca.sum1(log_diagonals).T, means, entries
        if kind is ca.MX:
            total = ca.sum2(*log_likelihoods(*shared, x))
        else:
            of_point = function_of(kind, log_likelihoods, *(each.shape for each in shared), (dimensions,))
            total = of_point.map(points, [True, True, True, False], [True])(*shared, x)
        value = total - 0.5 * ca.sumsqr(entries) + formulas.log_normalisers(dimensions, components, points)
        return with_gradient(value, log_weights, means, log_diagonals, below)

    return {kind.__name__: partial(log_posterior, kind) for kind in kinds(components * dimensions**2)}


def ba(task: TaskFolder) -> Spellings:
    xp = SimpleNamespace(where=ca.if_else, sqrt=ca.sqrt, sin=ca.sin, cos=ca.cos)

    def blocks(camera: Any, point: Any, weight: Any, feature: Any) -> Any:
        unknowns = ca.vertcat(camera, point, weight)
        error = ca.vertcat(*formulas.reprojection_error(xp, ca.vertsplit(unknowns), feature))
        rows = ca.densify(ca.jacobian(error, unknowns)).T
        return error, 1 - weight**2, rows[:11, :], rows[11:14, :], rows[14, :], -2 * weight

    def all_blocks(cameras: Any, points: Any, weights: Any, features: Any, *_: Any) -> Any:
        # CasADi wants to know beforehand which camera saw which point.
        camera_of, point_of = (each.tolist() for each in task.arguments[4:])
        mapped = function_of(ca.SX, blocks, (11,), (3,), (1,), (2,)).map(len(camera_of))
        return mapped(cameras[:, camera_of], points[:, point_of], weights.T, features)

    return {"SX": all_blocks}


def lstm(task: TaskFolder) -> Spellings:
    (layers, _, bits), steps = task.arguments[0].shape, len(task.arguments[-1]) - 1

    def sigmoid(x: Any) -> Any:
        return 1 / (1 + ca.exp(-x))

    def tanh(x: Any) -> Any:
        """The C library's own takes longer."""
        return 2 * sigmoid(2 * x) - 1

    def step(state: Any, character: Any, following: Any, weights: Any) -> Any:
        cells, columns = ca.horzsplit(state), ca.horzsplit(weights)
        x = character * columns[-3]
        for i in range(layers):
            layer = columns[4 * i :], columns[4 * (layers + i) :]
            gates = formulas.input_gates(sigmoid, *layer, x)
            cells[i], cells[layers + i] = formulas.advance(sigmoid, tanh, *layer, cells[i::layers], gates)
            x = cells[i]
        scores = x * columns[-2] + columns[-1]
        return ca.horzcat(*cells), ca.dot(following, scores - ca.log(ca.sum1(ca.exp(scores)) + 2))

    def loss(kind: Any, *arguments: Any) -> Any:
        *varied, hidden, memory, text = arguments
        weights, state = ca.horzcat(*varied), ca.horzcat(hidden, memory)
        loop = function_of(kind, step, state.shape, (bits,), (bits,), weights.shape).mapaccum(steps)
        return with_gradient(-ca.sum2(loop(state, text[:, :-1], text[:, 1:], weights)[1]) / (steps * bits), *varied)

    return {kind.__name__: partial(loss, kind) for kind in (ca.MX, ca.SX)}


def ode(task: TaskFolder) -> Spellings:
    steps, size = int(task.constants[0]), len(task.arguments[0])

    def step(y: Any, x: Any) -> Any:
        return [formulas.runge_kutta_step(lambda y: x * ca.vertcat(1, y[:-1]), y, 2 / steps)]

    def last_element(make_step: Any, x: Any, y: Any) -> Any:
        advance = make_step()
        for _ in range(steps):
            (y,) = advance([y, x])
        return with_gradient(y[-1], x)

    def called(kind: Any) -> Any:
        return function_of(kind, step, (size,), (size,)).call

    unrolled: Spellings = {"MX, unrolled": partial(last_element, lambda: lambda inputs: step(*inputs))}
    return unrolled | {kind.__name__: partial(last_element, partial(called, kind)) for kind in kinds(8 * size)}


def of_network(task: TaskFolder, derive: Any) -> Spellings:
    def body(x: Any) -> Any:
        return derive(formulas.perceptron(ca, [*map(ca.DM, task.constants)], x), x)

    return {
        kind.__name__: function_of(kind, body, task.arguments[0].shape)
        for kind in kinds(sum(each.size for each in task.constants))
    }


def jacobian(task: TaskFolder) -> Spellings:
    return of_network(task, lambda y, x: (y, ca.jacobian(y, x).T))


def hessian(task: TaskFolder) -> Spellings:
    return of_network(task, lambda y, x: (0.5 * ca.sumsqr(y), ca.hessian(0.5 * ca.sumsqr(y), x)[0]))


def compiled(function: Any) -> Any:
    with TemporaryDirectory() as folder:
        generator = ca.CodeGenerator("task.c")
        generator.add(function)
        source, library = generator.generate(f"{folder}/"), Path(folder) / "task.so"
        options = ["-O3", "-march=native", "-fno-math-errno", "-shared", "-fPIC", "-o", str(library)]
        # `timeout` also ends the programs that the compiler starts.
        subprocess.run(["timeout", str(SECONDS_TO_COMPILE), "gcc", source, *options, "-lm"], check=True)
        return ca.external(function.name(), str(library))


def ways(task: TaskFolder) -> Ways:
    """It has neither convolutions nor floats, and so no way to train LeNet."""
    spell = {each.__name__: each for each in (gmm, ba, lstm, ode, jacobian, hessian)}.get(task.kind)
    if not spell:
        return {}
    inputs = [np.array(each, np.float64).ravel() for each in task.arguments]
    shapes = [(each.shape[-1], each.size // each.shape[-1]) for each in task.arguments]

    @cache
    def build(spelling: Any) -> Any:
        return function_of(ca.MX, lambda *symbols: map(ca.densify, spelling(*symbols)), *shapes)

    def prepare(spelling: Any, in_c: bool) -> Call:
        function = compiled(build(spelling)) if in_c else build(spelling)
        # A buffer spares a call all conversions and copies.
        buffer, run = function.buffer()
        outputs = [np.empty(each.size) for each in task.expected]
        for i, each in enumerate(inputs):
            buffer.set_arg(i, each.data)
        for i, each in enumerate(outputs):
            buffer.set_res(i, each.data)
        shaped = [each.reshape(like.shape) for each, like in zip(outputs, task.expected, strict=True)]
        return Call(run, lambda kept=(function, buffer): shaped)  # type: ignore[misc]

    return {
        f"{name}, {'in C' if in_c else 'interpreted'}": partial(prepare, spelling, in_c)
        for name, spelling in spell(task).items()
        for in_c in (False, True)
    }
