"""The tasks in JAX. Each has a few spellings, and each spelling is compiled with a few settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

import formulas
from formulas import BETA1, BETA2, EPSILON, RATE
from peer_case import Call
from peer_runtimes import Ways
from task_folder import TaskFolder

VERSION = jax.__version__
#: Each takes a task's arguments, and gives its results as a tree.
Spellings = dict[str, Callable[..., Any]]

MOST_UNROLLED_TERMS = 8
SETTINGS = {f"{bits} bits": {"xla_cpu_prefer_vector_width": bits} for bits in (256, 512)}


def by_leading(count: int, function: Callable[..., Any]) -> Any:
    return jax.value_and_grad(function, range(count))


def gmm(task: TaskFolder) -> Spellings:
    def log_posterior(whiten: Any, log_weights: Any, means: Any, log_diagonals: Any, below: Any, x: Any) -> Any:
        components, dimensions = means.shape
        entries = jnp.concatenate([jnp.zeros((components, 1)), jnp.exp(log_diagonals), below], 1)
        whitened = whiten(entries[:, formulas.triangle_places(dimensions)], means, x.T)
        shares = (jax.nn.log_softmax(log_weights) + log_diagonals.sum(1))[:, None] - 0.5 * (whitened**2).sum(1)
        constant = formulas.log_normalisers(dimensions, components, len(x))
        return jax.nn.logsumexp(shares, 0).sum() - 0.5 * (entries**2).sum() + constant

    whitenings = {
        "centred": lambda factors, means, x: factors @ (x - means[:, :, None]),
        "one product": lambda factors, means, x: factors @ x - factors @ means[:, :, None],
    }
    if task.arguments[1].shape[1] <= MOST_UNROLLED_TERMS:
        whitenings["by elements"] = lambda factors, means, x: sum(
            factors[:, :, i, None] * (x[i] - means[:, i, None])[:, None] for i in range(len(x))
        )
    return {name: by_leading(4, partial(log_posterior, whiten)) for name, whiten in whitenings.items()}


def ba(_: TaskFolder) -> Spellings:
    def error(unknowns: Any, feature: Any) -> Any:
        errors = jnp.stack(formulas.reprojection_error(jnp, unknowns, feature))
        return errors, errors

    def blocks(
        jacobian: Any, cameras: Any, points: Any, weights: Any, features: Any, camera_of: Any, point_of: Any
    ) -> Any:
        unknowns = [*cameras[camera_of].T, *points[point_of].T, weights]
        columns, errors = jacobian(unknowns, features)
        by_camera, by_point = jnp.stack(columns[:11], -1), jnp.stack(columns[11:14], -1)
        return errors, 1 - weights**2, by_camera, by_point, columns[14], -2 * weights

    def by_rows(unknowns: Any, features: Any) -> Any:
        errors, pull = jax.vjp(lambda u: formulas.reprojection_error(jnp, u, features.T), unknowns)
        one, zero = jnp.ones(len(features)), jnp.zeros(len(features))
        rows = zip(pull([one, zero])[0], pull([zero, one])[0], strict=True)
        return [jnp.stack(column, 1) for column in rows], jnp.stack(errors, 1)

    return {
        "reverse": partial(blocks, jax.vmap(jax.jacrev(error, has_aux=True))),
        "forward": partial(blocks, jax.vmap(jax.jacfwd(error, has_aux=True))),
        "by rows": partial(blocks, by_rows),
    }


def lstm(_: TaskFolder) -> Spellings:
    gates: Any = partial(formulas.input_gates, lax.logistic)
    advance: Any = partial(formulas.advance, lax.logistic, jnp.tanh)

    def by_steps(layers: Any, cells: Any, inputs: Any) -> Any:
        def step(cells: Any, x: Any) -> Any:
            for i, layer in enumerate(layers):
                cells[i] = advance(*layer, cells[i], gates(*layer, x))
                x = cells[i][0]
            return cells, x

        return lax.scan(step, cells, inputs)[1]

    def by_layers(layers: Any, cells: Any, x: Any) -> Any:
        def step(layer: Any, cell: Any, gated: Any) -> Any:
            cell = advance(*layer, cell, gated)
            return cell, cell[0]

        for layer, cell in zip(layers, cells, strict=True):
            x = lax.scan(partial(step, layer), cell, gates(*layer, x))[1]
        return x

    def loss(run: Any, weights: Any, biases: Any, scale: Any, out_weight: Any, out_bias: Any, *data: Any) -> Any:
        hidden, memory, text = data
        layers = [(list(weight), list(bias)) for weight, bias in zip(weights, biases, strict=True)]
        outputs = run(layers, list(zip(hidden, memory, strict=True)), text[:-1] * scale)
        return formulas.prediction_loss(jnp, outputs * out_weight + out_bias, text)

    return {"by steps": by_leading(5, partial(loss, by_steps)), "by layers": by_leading(5, partial(loss, by_layers))}


def ode(task: TaskFolder) -> Spellings:
    steps = int(task.constants[0])

    def last_element(wrap: Any, x: Any, start: Any) -> Any:
        def step(y: Any, _: None) -> Any:
            return formulas.runge_kutta_step(lambda y: x * jnp.concatenate([jnp.ones(1), y[:-1]]), y, 2 / steps), None

        return lax.scan(wrap(step), start, length=steps)[0][-1]

    wraps = {"taped": lambda step: step, "recomputed": partial(jax.checkpoint, prevent_cse=False)}
    return {name: jax.value_and_grad(partial(last_element, wrap)) for name, wrap in wraps.items()}


def with_value(function: Any, derivative: Any) -> Any:
    return lambda x: (function(x), derivative(x))


def jacobian(task: TaskFolder) -> Spellings:
    network = partial(formulas.perceptron, jnp, task.constants)
    return {mode.__name__: with_value(network, mode(network)) for mode in (jax.jacfwd, jax.jacrev)}


def hessian(task: TaskFolder) -> Spellings:
    def cost(x: Any) -> Any:
        return 0.5 * (formulas.perceptron(jnp, task.constants, x) ** 2).sum()

    return {mode.__name__: with_value(cost, mode(jax.grad(cost))) for mode in (jax.jacfwd, jax.jacrev)}


def lenet(_: TaskFolder) -> Spellings:
    def by_operator(x: Any, kernel: Any, pad: int) -> Any:
        return lax.conv_general_dilated(x, kernel, (1, 1), [(pad, pad)] * 2, dimension_numbers=("NHWC", "OIHW", "NHWC"))

    def by_rows(x: Any, kernel: Any, pad: int) -> Any:
        """As products with banded matrices, whose gradients XLA runs faster than a convolution's."""
        x = jnp.pad(x, [(0, 0), (pad, pad), (pad, pad), (0, 0)])
        batch, size = x.shape[:2]
        shifts = jnp.stack([jnp.eye(size, size - 4, -shift, x.dtype) for shift in range(5)])
        bands = jnp.einsum("ocij,jwv->iwcvo", kernel, shifts).reshape(5 * x[0, 0].size, -1)
        rows = jnp.stack([x[:, i : i + size - 4] for i in range(5)], 2).reshape(batch * (size - 4), -1)
        return (rows @ bands).reshape(batch, size - 4, size - 4, -1)

    def by_windows(x: Any) -> Any:
        return lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")

    def by_reshaping(x: Any) -> Any:
        return x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1).max((2, 4))

    def step(convolve: Any, pool: Any, *arguments: Any) -> Any:
        weights, means, squares = arguments[:10], arguments[10:20], arguments[20:30]
        steps, images, labels = arguments[30] + 1, *arguments[31:]

        def loss(w: Any) -> Any:
            x = jax.nn.relu(pool(convolve(images.transpose(0, 2, 3, 1), w[0], 2)) + w[1])
            x = jax.nn.relu(pool(convolve(x, w[2], 0)) + w[3]).transpose(0, 3, 1, 2).reshape(len(x), -1)
            scores = jax.nn.relu(jax.nn.relu(x @ w[4].T + w[5]) @ w[6].T + w[7]) @ w[8].T + w[9]
            return -jnp.take_along_axis(jax.nn.log_softmax(scores), labels[:, None], 1).mean()

        def move(weight: Any, mean: Any, square: Any) -> Any:
            return weight - RATE / (1 - BETA1**steps) * mean / (jnp.sqrt(square / (1 - BETA2**steps)) + EPSILON)

        value, slopes = jax.value_and_grad(loss)(weights)
        means = jax.tree.map(lambda mean, slope: BETA1 * mean + (1 - BETA1) * slope, means, slopes)
        squares = jax.tree.map(lambda square, slope: BETA2 * square + (1 - BETA2) * slope**2, squares, slopes)
        return value, jax.tree.map(move, weights, means, squares), means, squares, steps

    return {
        f"convolved {convolve.__name__}, pooled {pool.__name__}": partial(step, convolve, pool)
        for convolve in (by_operator, by_rows)
        for pool in (by_windows, by_reshaping)
    }


def ways(task: TaskFolder) -> Ways:
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", True)
    # A call then returns when it is done, and hands nothing to another thread.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    arguments = [*map(jax.device_put, task.arguments)]

    def prepare(spelling: Any, options: dict[str, Any]) -> Call:
        compiled = jax.jit(lambda *inputs: jax.tree.leaves(spelling(*inputs)), compiler_options=options)
        return Call(lambda: compiled(*arguments)[0].block_until_ready(), lambda: compiled(*arguments))

    spell = {each.__name__: each for each in (gmm, ba, lstm, ode, jacobian, hessian, lenet)}[task.kind]
    return {
        f"{name}, {setting}": partial(prepare, spelling, options)
        for name, spelling in spell(task).items()
        for setting, options in SETTINGS.items()
    }
