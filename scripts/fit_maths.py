"""Prints the coefficients in src/native/kernel/maths.cpp, lowest power first.

Each is a near-minimax fit of relative error: least squares, with weights that grow where the error is largest.
"""

import math
from collections.abc import Callable

from numpy.typing import NDArray

import numpy as np

Reals = NDArray[np.float64]


def nodes(low: float, high: float) -> Reals:
    return (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(2000) + 0.5) / 2000)


def fit(name: str, x: Reals, target: Reals, importance: Reals, degrees: tuple[int, int]) -> None:
    """Finds P and Q, with Q(0) = 1, for which importance * (P(x) / Q(x) - target) is small."""
    top, bottom = (np.vander(x, degree + 1, increasing=True) for degree in degrees)
    columns = np.hstack([top, -target[:, None] * bottom[:, 1:]])
    weights, denominator = np.ones_like(x), np.ones_like(x)
    for _ in range(200):
        rows = np.sqrt(weights) * importance / denominator
        system = columns * rows[:, None]
        norms = np.linalg.norm(system, axis=0)
        solution = np.linalg.lstsq(system / norms, target * rows)[0] / norms
        p, q = solution[: degrees[0] + 1], np.append(1, solution[degrees[0] + 1 :])
        denominator = bottom @ q
        error = np.abs(importance * (top @ p / denominator - target))
        weights = weights * error / (weights * error).mean() + 1e-12
    print(f"{name}: error {error.max():.2g}")
    for coefficients in (p, q)[: 2 if degrees[1] else 1]:
        print("  {" + ", ".join(f"{c:.9g}" for c in coefficients) + "}")


def fit_odd_ratio(name: str, function: Callable[[float], float], limit: float, degrees: tuple[int, int]) -> None:
    x = nodes(0, limit)
    ratio = np.array([function(value) for value in x]) / x
    fit(name, x * x, ratio, 1 / ratio, degrees)


def main() -> None:
    r = nodes(-math.log(2) / 2, math.log(2) / 2)
    fit("exp = 1 + r + r^2 P(r)", r, (np.expm1(r) - r) / r**2, r**2 / np.exp(r), (4, 0))
    f = nodes(0.5**0.5 - 1, 2**0.5 - 1)
    fit("log(1 + f) = f + f^2 P(f)", f, (np.log1p(f) - f) / f**2, np.abs(f**2 / np.log1p(f)), (8, 0))
    # A large angle may be reduced to a little more than a quarter turn.
    r = nodes(1e-3, 1.66)
    fit("sin = r + r^3 P(r^2)", r * r, (np.sin(r) - r) / r**3, r**3 / np.sin(r), (3, 0))
    fit_odd_ratio("tanh = x P(x^2) / Q(x^2)", math.tanh, 9.02, (4, 4))
    fit_odd_ratio("erf = x P(x^2) / Q(x^2)", math.erf, 3.92, (5, 5))


if __name__ == "__main__":
    main()
