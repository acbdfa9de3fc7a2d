"""Boosted trees and a scikit-learn pipeline, trained here on a made-up table."""

from collections.abc import Sequence
from pathlib import Path

import onnx

import numpy as np
from case_files import Array, Feed, sibling, write_case


def table(rows: int, seed: int) -> tuple[Array, Array]:
    """Forty features, a tenth of them missing, and a noisy class that depends on their products."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 40)).astype(np.float32)
    y = (x[:, :10] * x[:, 10:20]).sum(1) + np.sin(3 * x[:, 20]) + x[:, 21:25].sum(1) + rng.normal(size=rows) > 0
    x[rng.random(x.shape) < 0.1] = np.nan
    return x, y.astype(np.int64)


def write_trees(case: Path, trees: onnx.ModelProto) -> None:
    for rows in (1, 10000):
        write_case(sibling(case, str(rows)), trees, [{"x": table(rows, 1)[0]}, {"x": table(37, 2)[0]}])


def lightgbm(case: Path) -> None:
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    trees = LGBMClassifier(n_estimators=500, max_depth=8, num_leaves=127, n_jobs=1, random_state=0, verbose=-1).fit(
        *table(20000, 0)
    )
    types = [("x", FloatTensorType([None, 40]))]
    write_trees(case, convert_lightgbm(trees, initial_types=types, zipmap=False))
    write_case(
        sibling(case, "zipmap"), convert_lightgbm(trees, initial_types=types), [{"x": table(n, 1)[0]} for n in (1, 37)]
    )


def sklearn_pipeline(case: Path) -> None:
    """Two columns of strings and six of numbers, a random forest, and ZipMap."""
    import pandas as pd
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn.compose import ColumnTransformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = [f"n{i}" for i in range(6)]

    def frame(rows: int, seed: int, cities: Sequence[str]) -> tuple[pd.DataFrame, Array]:
        x, y = table(rows, seed)
        rng = np.random.default_rng(seed)
        words = {"city": rng.choice(cities, rows), "plan": rng.choice(["free", "pro", "team"], rows)}
        return pd.DataFrame({**words, **dict(zip(numbers, x[:, 19:25].T, strict=False))}), y ^ (words["plan"] == "pro")

    def feed(rows: int) -> Feed:
        columns = frame(rows, 1, ["Oslo", "Zürich", "Unseen"])[0]
        return {
            name: columns[name].to_numpy(np.float32 if name in numbers else object).reshape(-1, 1) for name in columns
        }

    prepare = ColumnTransformer([
        ("words", OneHotEncoder(handle_unknown="ignore"), ["city", "plan"]),
        ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
    ])  # fmt: skip
    pipeline = make_pipeline(prepare, RandomForestClassifier(100, max_depth=8, random_state=0))
    pipeline.fit(*frame(5000, 0, ["Oslo", "Lima", "Zürich", "Accra"]))
    types = [(name, (FloatTensorType if name in numbers else StringTensorType)([None, 1])) for name in feed(1)]
    converted = convert_sklearn(pipeline, initial_types=types)
    for rows in (1, 1000):
        write_case(sibling(case, str(rows)), converted, [feed(rows), feed(37)])
