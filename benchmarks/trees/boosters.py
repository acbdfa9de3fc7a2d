"""Times boosted trees against XGBoost's and LightGBM's own predictors, after checking that the results agree.

`make bench-trees` installs peers.txt apart from .env, and runs this there. The peers are called through their C
interfaces, as their Python wrappers take far longer than one row does.
"""

import argparse
import ctypes
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import lightgbm
import onnx
import onnxmltools
import xgboost
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType

import numpy as np
import page
from case_writer import write_data_set
from programs import BUILD

Array = NDArray[Any]
Call = Callable[[], object]
FEATURES = 40
INPUTS = [("x", FloatTensorType([None, FEATURES]))]


@dataclass
class Booster:
    name: str
    missing: float
    model: onnx.ModelProto
    predict: Callable[[Array], Array]
    #: Takes the rows and the number of threads.
    prepare_call: Callable[[Array, int], Call]


def table(rows: int, seed: int, missing: float) -> tuple[Array, Array]:
    """The features have few bits, so LightGBM's thresholds lose nothing when they are saved as floats."""
    rng = np.random.default_rng(seed)
    x = (np.round(256 * rng.normal(size=(rows, FEATURES))) / 256).astype(np.float32)
    y = (x[:, :10] * x[:, 10:20]).sum(1) + np.sin(3 * x[:, 20]) + x[:, 21:25].sum(1) + rng.normal(size=rows)
    x[rng.random(x.shape) < missing] = np.nan
    return x, y


def checked(function: Any, *arguments: object) -> Call:
    if function(*arguments) != 0:
        sys.exit(f"{function.__name__} failed")
    return lambda: function(*arguments)


def fit_xgboost(name: str, missing: float, **options: int) -> Booster:
    fitted = xgboost.XGBRegressor(**options).fit(*table(20000, 0, missing))
    booster = fitted.get_booster()

    def prepare_call(x: Array, threads: int) -> Call:
        booster.set_param("nthread", threads)
        settings = {"type": 0, "training": False, "iteration_begin": 0, "iteration_end": 0, "strict_shape": False}
        texts = [json.dumps(each).encode() for each in (x.__array_interface__, settings | {"missing": np.nan})]
        results = [ctypes.byref(ctypes.c_uint64()) for _ in ("shape", "rank", "values")]
        return checked(xgboost.core._LIB.XGBoosterPredictFromDense, booster.handle, *texts, None, *results)

    model = onnxmltools.convert_xgboost(fitted, initial_types=INPUTS)
    return Booster(f"XGBoost, {name}", missing, model, fitted.predict, prepare_call)


def fit_lightgbm(name: str, missing: float, **options: int) -> Booster:
    fitted = lightgbm.LGBMRegressor(verbose=-1, **options).fit(*table(20000, 0, missing))
    library, handle = lightgbm.basic._LIB, fitted.booster_._handle

    def prepare_call(x: Array, threads: int) -> Call:
        rows, settings = x.ctypes.data_as(ctypes.c_void_p), f"num_threads={threads}".encode()
        results = ctypes.byref(ctypes.c_int64()), (ctypes.c_double * len(x))()
        float32, row_major, all_trees = 0, 1, (0, 0, -1)
        if len(x) > 1:
            layout = float32, *x.shape, row_major
            return checked(library.LGBM_BoosterPredictForMat, handle, rows, *layout, *all_trees, settings, *results)
        fast = ctypes.c_void_p()
        prepare = library.LGBM_BoosterPredictForMatSingleRowFastInit
        checked(prepare, handle, *all_trees, float32, FEATURES, settings, ctypes.byref(fast))
        return checked(library.LGBM_BoosterPredictForMatSingleRowFast, fast, rows, *results)

    model = onnxmltools.convert_lightgbm(fitted, initial_types=INPUTS)
    return Booster(f"LightGBM, {name}", missing, model, fitted.booster_.predict, prepare_call)


def boosters() -> Iterator[Booster]:
    yield fit_xgboost("100 trees of depth 6", 0)
    yield fit_xgboost("300 trees of depth 8, with missing values", 0.1, n_estimators=300, max_depth=8)
    yield fit_lightgbm("100 trees of 31 leaves", 0)
    yield fit_lightgbm("500 trees of depth 8, with missing values", 0.1, n_estimators=500, max_depth=8, num_leaves=127)


def microseconds(call: Call, seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def clew_microseconds(booster: Booster, x: Array, threads: int, seconds: float) -> float:
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_data_set(folder, 0, [x], [booster.predict(x).astype(np.float32).reshape(-1, 1)])
        onnx.save(booster.model, folder / "model.onnx")
        (folder / "data.json").write_text(json.dumps({"rtol": 1e-4, "atol": 1e-4}))
        options = ["--json", "--no-fallback", f"--threads={threads}", f"--seconds={seconds}"]
        done = subprocess.run([BUILD / "bin/clew", "bench", *options, folder], stdout=subprocess.PIPE, check=False)
    (case,) = json.loads(done.stdout)["cases"]
    if case["status"] != "pass":
        sys.exit(f"{booster.name}: {case['message']}")
    return float(case["native_us"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=1, metavar="S", help="for each timing (default: 1)")
    seconds = parser.parse_args().seconds
    lines = []
    for booster in boosters():
        for rows in (1, 10000):
            x, _ = table(rows, 1, booster.missing)
            (ours, theirs), (ours_on_two, theirs_on_two) = (
                (clew_microseconds(booster, x, n, seconds), microseconds(booster.prepare_call(x, n), seconds))
                for n in (1, 2)
            )
            ratios = map(page.ratio, (theirs / ours, theirs_on_two / ours_on_two))
            lines.append([booster.name, f"{rows:,}", page.duration(ours), page.duration(theirs), *ratios])
    heading = f"Median times of a call, against XGBoost {xgboost.__version__} and LightGBM {lightgbm.__version__}."
    figures = page.table(["Model"], ["Rows", "Clew", "Its own predictor", "Ratio", "On two threads"], lines)
    print(figures)
    page.rewrite("trees", f"{heading}\n\n{figures}")


if __name__ == "__main__":
    main()
