"""Times the batched loops of gpu.cpp in JAX and torch.compile, on the inputs that it left, and checks their results.

Each uses a GPU if it finds one, and its column says what it used.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import torch

import numpy as np

MOST_STEPS, TIME_STEP = 256, 0.02
MOTION = np.array([[1, 0.1, 0.005], [0, 1, 0.1], [0, 0, 1]], np.float32)


def orbit_step(xp: Any, state: Any, a: Any, b: Any) -> Any:
    x, y, steps = state
    live = x * x + y * y <= 4
    return xp.where(live, x * x - y * y + a, x), xp.where(live, 2 * x * y + b, y), steps + live


def pole_step(xp: Any, state: Any, force: Any) -> Any:
    x, speed, angle, spin, cost = state
    sine, cosine = xp.sin(angle), xp.cos(angle)
    push = (force + 0.05 * spin * spin * sine) / 1.1
    turn = (9.8 * sine - cosine * push) / (0.6667 - 0.04545 * cosine * cosine)
    return (
        x + TIME_STEP * speed,
        speed + TIME_STEP * (push - 0.04545 * turn * cosine),
        angle + TIME_STEP * spin,
        spin + TIME_STEP * turn,
        cost + x * x + 10 * (1 - cosine) + 0.1 * spin * spin,
    )


def filter_step(motion: Any, identity: Any, state: Any, measured: Any) -> Any:
    """Products this small are sums of elementwise ones, which both peers fuse."""
    mean = (motion * state[0][:, None, :]).sum(-1)
    moved = (motion[:, :, None] * state[1][:, None]).sum(2)
    spread = (moved[:, :, None, :] * motion).sum(-1) + 0.01 * identity
    gain = spread[:, 0] / (spread[:, 0, :1] + 0.25)
    return mean + gain * (measured[:, None] - mean[:, :1]), spread - gain[:, :, None] * spread[:, :1]


def jobs(xp: Any, to_array: Callable[[Any], Any], repeat: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    """`repeat(step, state, rows)` calls `step(state, row)` for each row."""
    motion, identity = to_array(MOTION), to_array(np.eye(3, dtype=np.float32))
    trips = to_array(np.zeros(MOST_STEPS, np.float32))

    def mandelbrot(a: Any, b: Any) -> Any:
        return repeat(lambda state, _: orbit_step(xp, state, a, b), (0 * a, 0 * a, 0 * a), trips)[2]

    def mppi(forces: Any) -> Any:
        zero = 0 * forces[:, 0]
        return repeat(lambda state, force: pole_step(xp, state, force), (zero, zero, zero + 3, zero, zero), forces.T)[4]

    def kalman(measurements: Any) -> Any:
        zero = 0 * measurements[:, :3]
        first = (zero, zero[:, None] + identity)
        return repeat(lambda state, row: filter_step(motion, identity, state, row), first, measurements.T)[0]

    return {"Mandelbrot": mandelbrot, "MPPI": mppi, "Kalman": kalman}


def in_jax(name: str, inputs: list[Any]) -> Callable[[], Any]:
    def repeat(step: Any, state: Any, rows: Any) -> Any:
        return jax.lax.scan(lambda carried, row: (step(carried, row), None), state, rows, unroll=10)[0]

    job, arrays = jax.jit(jobs(jnp, jnp.asarray, repeat)[name]), [jnp.asarray(each) for each in inputs]
    return lambda: job(*arrays).block_until_ready()


def in_torch(name: str, inputs: list[Any], device: str) -> Callable[[], Any]:
    """Compiles ten or sixteen trips at a time, as unrolling a whole loop takes it minutes."""

    def several(step: Any, state: Any, rows: Any) -> Any:
        for row in rows.unbind():
            state = step(state, row)
        return state

    compiled = torch.compile(several)

    def repeat(step: Any, state: Any, rows: Any) -> Any:
        for part in rows.split(16 if len(rows) % 16 == 0 else 10):
            state = compiled(step, state, part)
        return state

    def run() -> Any:
        result = job(*arrays)
        torch.get_device_module(device).synchronize()
        return result

    job = jobs(torch, lambda x: torch.as_tensor(x, device=device), repeat)[name]
    arrays = [torch.as_tensor(each, device=device) for each in inputs]
    return run


def seconds_of(call: Callable[[], Any], expected: Any) -> float:
    result = np.array(call().tolist())
    if not np.abs(result - expected).mean() <= 1e-3 * np.abs(expected).mean():
        raise SystemExit("a peer's result differs from Clew's")
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(f"| ms | Clew | JAX ({jax.default_backend()}) | torch.compile ({device}) | Ratio |\n|---|--:|--:|--:|--:|")
    for name in ("Mandelbrot", "MPPI", "Kalman"):
        expected, ours, *inputs = (np.load(path) for path in sorted(folder.glob(f"{name}?.npy")))
        peers = [seconds_of(call, expected) for call in (in_jax(name, inputs), in_torch(name, inputs, device))]
        print(f"| {name} | {ours * 1e3:.3f} | {peers[0] * 1e3:.3f} | {peers[1] * 1e3:.3f} | {min(peers) / ours:.1f} |")


if __name__ == "__main__":
    main()
