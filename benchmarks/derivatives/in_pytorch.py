"""The tasks in PyTorch, eagerly and through `torch.compile`. Of a long loop, the body is compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import formulas
from peer_case import Call
from peer_runtimes import Ways
from task_folder import TaskFolder

VERSION = torch.__version__
functional = torch.nn.functional

#: Gives a function as it is, or compiled.
Wrap = Callable[[Any], Any]


def tensors(arrays: Any) -> list[Any]:
    return [torch.tensor(array) for array in arrays]


def call_of(function: Any, task: TaskFolder) -> Call:
    run = partial(function, *tensors(task.arguments))
    return Call(run, lambda: [result.detach() for result in run()])


def by_leading(count: int, function: Any) -> Any:
    def value_and_gradient(*arguments: Any) -> Any:
        varied = [argument.requires_grad_() for argument in arguments[:count]]
        value = function(*arguments)
        return value, *torch.autograd.grad(value, varied)

    return value_and_gradient


def gmm(task: TaskFolder, wrap: Wrap) -> Call:
    components, dimensions = task.arguments[1].shape
    places = torch.tensor(formulas.triangle_places(dimensions))
    constant = formulas.log_normalisers(dimensions, components, len(task.arguments[4]))

    def log_posterior(log_weights: Any, means: Any, log_diagonals: Any, below: Any, x: Any) -> Any:
        entries = torch.cat([means.new_zeros(components, 1), log_diagonals.exp(), below], 1)
        factors = entries[:, places]
        offsets = (factors * means[:, None]).sum(2).reshape(-1, 1)
        whitened = (factors.flatten(0, 1) @ x.T - offsets).unflatten(0, means.shape)
        shares = (log_weights.log_softmax(0) + log_diagonals.sum(1))[:, None] - 0.5 * whitened.square().sum(1)
        return shares.logsumexp(0).sum() - 0.5 * entries.square().sum() + constant

    return call_of(by_leading(4, wrap(log_posterior)), task)


def ba(task: TaskFolder, wrap: Wrap) -> Call:
    def blocks(cameras: Any, points: Any, weights: Any, features: Any, camera_of: Any, point_of: Any) -> Any:
        unknowns = [*cameras.T[:, camera_of], *points.T[:, point_of], weights]
        errors, pull = torch.func.vjp(lambda u: formulas.reprojection_error(torch, u, features.T), unknowns)
        one, zero = torch.ones_like(weights), torch.zeros_like(weights)
        rows = pull([one, zero])[0], pull([zero, one])[0]
        by_camera, by_point, by_weight = (
            torch.stack([*rows[0][part], *rows[1][part]], 1).unflatten(1, (2, -1))
            for part in (slice(11), slice(11, 14), slice(14, 15))
        )
        return torch.stack(errors, 1), 1 - weights**2, by_camera, by_point, by_weight[..., 0], -2 * weights

    return call_of(wrap(blocks), task)


def lstm(task: TaskFolder, wrap: Wrap) -> Call:
    @wrap
    def advance(weight: Any, bias: Any, cell: Any, gates: Any) -> Any:
        return formulas.advance(torch.sigmoid, torch.tanh, weight, bias, cell, gates)

    def loss(weights: Any, biases: Any, scale: Any, out_weight: Any, out_bias: Any, *data: Any) -> Any:
        hidden, memory, text = data
        x = text[:-1] * scale
        for layer, start in enumerate(zip(hidden, memory, strict=True)):
            weight, bias, cells = weights[layer].unbind(), biases[layer].unbind(), [start]
            for gates in zip(*formulas.input_gates(torch.sigmoid, weight, bias, x), strict=True):
                cells.append(advance(weight, bias, cells[-1], gates))
            x = torch.stack([cell[0] for cell in cells[1:]])
        return formulas.prediction_loss(torch, x * out_weight + out_bias, text)

    return call_of(by_leading(5, loss), task)


def ode(task: TaskFolder, wrap: Wrap) -> Call:
    steps, one = int(task.constants[0]), torch.ones(1, dtype=torch.float64)
    step = wrap(lambda x, y: formulas.runge_kutta_step(lambda y: x * torch.cat([one, y[:-1]]), y, 2 / steps))

    def last_element(x: Any, y: Any) -> Any:
        for _ in range(steps):
            y = step(x, y)
        return y[-1]

    return call_of(by_leading(1, last_element), task)


def jacobian(task: TaskFolder, wrap: Wrap) -> Call:
    constants = tensors(task.constants)
    both = torch.func.jacrev(lambda x: (formulas.perceptron(torch, constants, x),) * 2, has_aux=True)
    return call_of(wrap(lambda x: both(x)[::-1]), task)


def hessian(task: TaskFolder, wrap: Wrap) -> Call:
    constants = tensors(task.constants)
    slope = torch.func.grad_and_value(lambda x: 0.5 * formulas.perceptron(torch, constants, x).square().sum())
    both = torch.func.jacrev(slope, has_aux=True)
    return call_of(wrap(lambda x: both(x)[::-1]), task)


def lenet(task: TaskFolder, wrap: Wrap, layout: Any) -> Call:
    *state, steps, images, labels = given = tensors(task.arguments)
    state = [each.to(memory_format=layout, copy=True) if each.dim() == 4 else each.clone() for each in state]
    weights, counts = [weight.requires_grad_() for weight in state[:10]], [steps.clone() for _ in range(10)]
    adam = torch.optim.Adam(weights, formulas.RATE, (formulas.BETA1, formulas.BETA2), formulas.EPSILON, fused=True)
    for i, weight in enumerate(weights):
        adam.state[weight] = {"step": counts[i], "exp_avg": state[10 + i], "exp_avg_sq": state[20 + i]}
    images = images.to(memory_format=layout)

    @wrap
    def loss(w: Any) -> Any:
        x = functional.max_pool2d(functional.conv2d(images, w[0], w[1], padding=2), 2).relu()
        x = functional.max_pool2d(functional.conv2d(x, w[2], w[3]), 2).relu().flatten(1)
        x = functional.linear(functional.linear(x, w[4], w[5]).relu(), w[6], w[7]).relu()
        return functional.cross_entropy(functional.linear(x, w[8], w[9]), labels)

    def step() -> Any:
        adam.zero_grad()
        value = loss(weights)
        value.backward()
        adam.step()
        return value

    def first_step() -> Any:
        """Adam works in place, so the state is put back first."""
        for each, start in zip([*state, *counts], [*given[:30], *[steps] * 10], strict=True):
            each.detach().copy_(start)
        return [each.detach() for each in (step(), *state, counts[0])]

    return Call(step, first_step)


def ways(task: TaskFolder) -> Ways:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    wraps: dict[str, Wrap] = {"eager": lambda function: function, "compiled": partial(torch.compile, dynamic=False)}
    if task.kind == "lenet":
        layouts = torch.contiguous_format, torch.channels_last
        return {f"{name}, {each}": partial(lenet, task, wrap, each) for name, wrap in wraps.items() for each in layouts}
    prepare = {each.__name__: each for each in (gmm, ba, lstm, ode, jacobian, hessian)}[task.kind]
    return {name: partial(prepare, task, wrap) for name, wrap in wraps.items()}
