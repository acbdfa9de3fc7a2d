"""The parts of the tasks that read the same in JAX, PyTorch and CasADi. `xp` is the module with `sqrt` and its like."""

import math
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

import numpy as np

RATE, BETA1, BETA2, EPSILON = 1e-3, 0.9, 0.999, 1e-8


def triangle_places(size: int) -> NDArray[np.int64]:
    """Where each element of a factor lies in a row of a zero, the diagonal, and the columns below it."""
    places = np.diag(np.arange(1, size + 1))
    places.T[np.triu_indices(size, 1)] = size + 1 + np.arange(size * (size - 1) // 2)
    return places


def log_normalisers(dimensions: int, components: int, points: int) -> float:
    log_gamma = dimensions * (dimensions - 1) / 4 * math.log(math.pi)
    log_gamma += sum(math.lgamma((dimensions + 1 - i) / 2) for i in range(dimensions))
    of_prior = (dimensions + 1) * dimensions / 2 * math.log(2) + log_gamma
    return -points * dimensions / 2 * math.log(2 * math.pi) - components * of_prior


def cross(a: Any, b: Any) -> list[Any]:
    return [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]


def reprojection_error(xp: Any, unknowns: Sequence[Any], feature: Sequence[Any]) -> list[Any]:
    """By components: 11 of the camera, 3 of the point, and the weight. Each may be a number or a vector of them."""
    rotation, x = unknowns[:3], [unknowns[11 + i] - unknowns[3 + i] for i in range(3)]
    squared_angle = sum(each * each for each in rotation)
    turns = squared_angle != 0
    angle = xp.sqrt(xp.where(turns, squared_angle, 1.0))
    cosine = xp.where(turns, xp.cos(angle), 1.0)
    across = xp.where(turns, xp.sin(angle) / angle, 1.0)
    along = sum(rotation[i] * x[i] for i in range(3)) * (1 - cosine) / (angle * angle)
    seen = [x[i] * cosine + side * across + rotation[i] * along for i, side in enumerate(cross(rotation, x))]
    flat = [seen[0] / seen[2], seen[1] / seen[2]]
    squared_radius = flat[0] * flat[0] + flat[1] * flat[1]
    scale = (1 + squared_radius * (unknowns[9] + unknowns[10] * squared_radius)) * unknowns[6]
    return [unknowns[14] * (flat[i] * scale + unknowns[7 + i] - feature[i]) for i in range(2)]


def input_gates(sigmoid: Any, weight: Any, bias: Any, x: Any) -> tuple[Any, Any]:
    """These do not read the state, so a whole sequence can be done at once."""
    return sigmoid(x * weight[0] + bias[0]), sigmoid(x * weight[2] + bias[2])


def advance(sigmoid: Any, tanh: Any, weight: Any, bias: Any, cell: Any, gates: Any) -> tuple[Any, Any]:
    (hidden, memory), (forget, out) = cell, gates
    memory = memory * forget + sigmoid(hidden * weight[1] + bias[1]) * tanh(hidden * weight[3] + bias[3])
    return out * tanh(memory), memory


def prediction_loss(xp: Any, scores: Any, text: Any) -> Any:
    return -(text[1:] * (scores - xp.log(xp.exp(scores).sum(1) + 2)[:, None])).mean()


def runge_kutta_step(slope: Any, y: Any, h: float) -> Any:
    k1 = slope(y)
    k2 = slope(y + h / 2 * k1)
    k3 = slope(y + h / 2 * k2)
    return y + h / 6 * (k1 + 2 * (k2 + k3) + slope(y + h * k3))


def perceptron(xp: Any, constants: Sequence[Any], x: Any) -> Any:
    for weight, bias in zip(constants[:-2:2], constants[1:-2:2], strict=True):
        x = xp.tanh(weight @ x + bias)
    return constants[-2] @ x + constants[-1]
