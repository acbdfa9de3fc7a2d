"""The life and particles examples in Taichi, with its own quantized types. compare.py runs this.

Prints the best time for a step of three rounds, and a figure that the example must match.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from typing import Any

import taichi as ti

TIME_STEP, GRAVITY, SOFTENING = 0.01, 0.25, 0.05


@ti.func
def scramble(position: ti.i32) -> ti.u32:
    x = ti.cast(position, ti.u32)
    x = (x ^ x >> 16) * ti.u32(0x85EBCA6B)
    x = (x ^ x >> 13) * ti.u32(0xC2B2AE35)
    return x ^ x >> 16


@ti.func
def add(a: ti.u32, b: ti.u32, c: ti.u32):  # noqa: ANN201
    return a ^ b ^ c, (a ^ b) & c | a & b


def best_ms(reset: Callable[[], None], step: Callable[[int], None], steps: int) -> float:
    """The first round compiles the kernels, and is not counted."""
    times = []
    for _ in range(4):
        reset()
        ti.sync()
        start = time.perf_counter()
        for number in range(steps):
            step(number)
        ti.sync()
        times.append(time.perf_counter() - start)
    return 1000 * min(times[1:]) / steps


def life(size: int, steps: int) -> tuple[float, float]:
    # Bit vectorisation takes whole loops over a field, so the dead border is a ring of inactive blocks.
    grids = [ti.field(ti.types.quant.int(1, signed=False)) for _ in range(2)]
    blocks = ti.root.pointer(ti.ij, (4, 4))
    for grid in grids:
        blocks.dense(ti.ij, (size, size // 32)).quant_array(ti.j, 32, max_num_bits=32).place(grid)

    @ti.kernel
    def fill(cells: ti.template()):  # noqa: ANN202
        for i, j in ti.ndrange(size, size // 32):
            word = scramble(i * (size // 32) + j)
            for k in range(32):
                cells[size + i, size + 32 * j + k] = word >> k & 1

    @ti.kernel
    def step(cells: ti.template(), following: ti.template()):  # noqa: ANN202
        ti.loop_config(bit_vectorize=True)
        for i, j in cells:
            # With `+=` and `==`, Taichi 1.7.4 leaves every cell dead here, so the adders are written out.
            a0, a1 = add(cells[i - 1, j - 1], cells[i - 1, j], cells[i - 1, j + 1])
            b0, b1 = add(cells[i + 1, j - 1], cells[i + 1, j], cells[i + 1, j + 1])
            left, right = cells[i, j - 1], cells[i, j + 1]
            ones, carry = add(a0, b0, left ^ right)
            twos, fours = add(a1, b1, left & right)
            following[i, j] = (twos ^ carry) & ~fours & (ones | cells[i, j])

    @ti.kernel
    def alive(cells: ti.template()) -> ti.i32:
        total = 0
        for i, j in ti.ndrange(size, size):
            total += ti.cast(cells[size + i, size + j], ti.i32)
        return total

    ms = best_ms(lambda: fill(grids[0]), lambda n: step(grids[n % 2], grids[1 - n % 2]), steps)
    return ms, alive(grids[steps % 2])


def particles(count: int, steps: int) -> tuple[float, float]:
    x, y = (ti.field(ti.types.quant.fixed(16, max_value=2.0)) for _ in range(2))
    vx, vy = (ti.field(ti.types.quant.float(exp=6, frac=13)) for _ in range(2))
    word = ti.BitpackedFields(max_num_bits=64)
    word.place(x, y)
    word.place(vx, vy, shared_exponent=True)
    ti.root.dense(ti.i, count).place(word)

    @ti.kernel
    def scatter():  # noqa: ANN202
        for i in x:
            radius, angle = 0.2 + scramble(2 * i) * 2.0**-32, 2 * math.pi * scramble(2 * i + 1) * 2.0**-32
            turning = 0.9 * ti.sqrt(GRAVITY / (radius * radius + SOFTENING) ** 1.5)
            px, py = radius * ti.cos(angle), radius * ti.sin(angle)
            x[i], y[i], vx[i], vy[i] = px, py, -turning * py, turning * px

    @ti.kernel
    def step():  # noqa: ANN202
        for i in x:
            px, py = x[i], y[i]
            squared = px * px + py * py + SOFTENING
            pull = GRAVITY * TIME_STEP / (squared * ti.sqrt(squared))
            ux, uy = vx[i] - pull * px, vy[i] - pull * py
            x[i], y[i], vx[i], vy[i] = px + ux * TIME_STEP, py + uy * TIME_STEP, ux, uy

    @ti.kernel
    def total_radius() -> ti.f64:
        total = ti.f64(0.0)
        for i in x:
            total += ti.sqrt(x[i] * x[i] + y[i] * y[i])
        return total

    return best_ms(scatter, lambda _: step(), steps), total_radius() / count


def main() -> None:
    simulations: dict[str, Any] = {"life": life, "particles": particles}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=simulations)
    for number in ("size", "steps", "threads"):
        parser.add_argument(number, type=int)
    parser.add_argument("device", choices=["cpu", "cuda"])
    arguments = parser.parse_args()
    ti.init(
        arch=getattr(ti, arguments.device),
        enable_fallback=False,
        cpu_max_num_threads=arguments.threads,
        offline_cache=False,
    )
    print(json.dumps(simulations[arguments.name](arguments.size, arguments.steps)))


if __name__ == "__main__":
    main()
