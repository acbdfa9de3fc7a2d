"""What `derivatives --save` wrote about one task, as a peer sees it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

import numpy as np

#: Shares of a result's largest magnitude.
TOLERANCES = {"float32": 1e-4, "float64": 1e-10}


def read_arrays(folder: Path) -> list[NDArray[Any]]:
    return [np.load(file) for file in sorted(folder.glob("*.npy"))]


def assert_agree(results: Sequence[Any], expected: Sequence[NDArray[Any]]) -> None:
    for number, (result, wanted) in enumerate(zip(map(np.asarray, results), expected, strict=True)):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype), f"result {number} is of another type"
        error, largest = np.abs(result - wanted).max(), np.abs(wanted).max()
        assert error < TOLERANCES[wanted.dtype.name] * largest, f"result {number} is off by {error} in {largest}"


class TaskFolder:
    def __init__(self, folder: Path) -> None:
        self.kind = folder.name.partition("-")[0]
        self.arguments, self.constants = read_arrays(folder / "arguments"), read_arrays(folder / "constants")
        self.expected = read_arrays(folder / "derivative")
        #: The last results that passed `check`.
        self.confirmed: list[NDArray[Any]] = []

    def check(self, outputs: Sequence[Any]) -> None:
        assert_agree(outputs, self.expected)
        self.confirmed = [np.asarray(output).copy() for output in outputs]
