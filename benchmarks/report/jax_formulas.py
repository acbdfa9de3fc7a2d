"""Workloads of the yardstick in JAX. Each takes its case, for the weights, and then the model's inputs.

Where XLA runs another spelling of a formula faster than the model's own, both are here.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

import numpy as np
from peer_case import PeerCase


def one_node(_: PeerCase, x: Array) -> list[Array]:
    return [-x]


def kalman(_: PeerCase, readings: Array) -> list[Array]:
    eye = np.eye(4, dtype=np.float32)
    f, h = 0.95 * eye + 0.1 * np.eye(4, k=1, dtype=np.float32), eye[:1]

    def step(state: tuple[Array, Array], z: Array) -> tuple[tuple[Array, Array], Array]:
        x, p = state
        x, p = f @ x, f @ p @ f.T + 0.01 * eye
        gain = p @ h.T / (h @ p @ h.T + 0.5)
        x = x + gain * (z - h @ x)
        return (x, (eye - gain @ h) @ p), x

    return [lax.scan(step, (jnp.zeros((4, 1)), eye), readings)[1]]


def viterbi(case: PeerCase, frames: Array) -> list[Array]:
    transitions = case.weights(16, 16)

    def forward(score: Array, frame: Array) -> tuple[Array, Array]:
        paths = score[:, None] + transitions
        return paths.max(axis=0) + frame, paths.argmax(axis=0)

    score, choices = lax.scan(forward, jnp.zeros(16), frames)
    return [lax.scan(lambda state, choice: (choice[state], state), score.argmax(), choices, reverse=True)[1]]


def black_scholes(_: PeerCase, spot: Array, strike: Array, years: Array) -> list[Array]:
    def normal_cdf(x: Array) -> Array:
        return 0.5 + 0.5 * lax.erf(x * 0.5**0.5)

    spread = 0.3 * jnp.sqrt(years)
    d1 = (jnp.log(spot / strike) + 0.065 * years) / spread
    discounted = strike * jnp.exp(-0.02 * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return [call, call - spot + discounted]


def heat_stencil(_: PeerCase, field: Array) -> list[Array]:
    def step(_: Array, u: Array) -> Array:
        padded = jnp.pad(u, 1, mode="edge")
        return u + 0.2 * (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:] - 4 * u)

    return [lax.fori_loop(0, 10, step, field)]


def heat_stencil_by_shifts(_: PeerCase, field: Array) -> list[Array]:
    def step(_: Array, u: Array) -> Array:
        up, down = jnp.vstack([u[:1], u[:-1]]), jnp.vstack([u[1:], u[-1:]])
        left, right = jnp.hstack([u[:, :1], u[:, :-1]]), jnp.hstack([u[:, 1:], u[:, -1:]])
        return u + 0.2 * (up + down + left + right - 4 * u)

    return [lax.fori_loop(0, 10, step, field)]


def n_body(_: PeerCase, positions: Array, masses: Array) -> list[Array]:
    offset = positions[None] - positions[:, None]
    squared = (offset * offset).sum(axis=2, keepdims=True) + 0.01
    return [(offset * (masses[:, None] / (squared * jnp.sqrt(squared)))).sum(axis=1)]


def n_body_by_scan(_: PeerCase, positions: Array, masses: Array) -> list[Array]:
    """Adds the pull of one body at a time, with the bodies along the last axis."""
    at = positions.T

    def pull(total: Array, body: tuple[Array, Array]) -> tuple[Array, None]:
        position, mass = body
        offset = position[:, None] - at
        squared = (offset * offset).sum(axis=0) + 0.01
        return total + offset * (mass / (squared * jnp.sqrt(squared))), None

    return [lax.scan(pull, jnp.zeros_like(at), (positions, masses))[0].T]


def rotary_norm(case: PeerCase, x: Array, residual: Array, angles: Array) -> list[Array]:
    x = x + residual
    x = x * lax.rsqrt((x * x).mean(axis=1, keepdims=True) + 1e-6) * case.weights(1024)
    x = x.reshape(-1, 16, 64)
    rotated = jnp.concatenate([-x[..., 32:], x[..., :32]], axis=2)
    return [x * jnp.cos(angles) + rotated * jnp.sin(angles)]


Formula = Callable[..., list[Array]]

FORMULAS: dict[str, list[Formula]] = {
    "one_node": [one_node],
    "kalman": [kalman],
    "viterbi": [viterbi],
    "black_scholes": [black_scholes],
    "heat_stencil": [heat_stencil, heat_stencil_by_shifts],
    "n_body": [n_body, n_body_by_scan],
    "rotary_norm": [rotary_norm],
}
