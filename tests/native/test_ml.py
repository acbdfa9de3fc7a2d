"""The operators of ai.onnx.ml, on what converters seldom write: every test of a tree, missing values, bad tables."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper

from programs import faults
from recorded import record

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
FEATURES = 5


def model_of(op, x, outputs=1, opset=3, **attributes):
    names = [f"y{i}" for i in range(outputs)]
    given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
    node = helper.make_node(op, ["x"], names, domain="ai.onnx.ml", **attributes)
    graph = helper.make_graph([node], op, [given], [onnx.ValueInfoProto(name=name) for name in names])
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", opset)]
    return onnx.shape_inference.infer_shapes(helper.make_model(graph, ir_version=10, opset_imports=opsets))


def forest(rng, prefix, targets, splits, *, apart=False):
    """Trees grow at their newest leaves, so they are deep. Thresholds are whole, and so are often met exactly."""
    nodes, weights = [], []
    for tree in range(29):
        children = {}
        for split in range(rng.integers(0, splits)):
            leaves = [i for i in range(2 * split + 1) if i not in children]
            children[int(rng.choice(leaves[-2:]))] = (2 * split + 1, 2 * split + 2)
        for i in range(2 * len(children) + 1):
            test = (int(rng.integers(FEATURES)), float(rng.integers(-2, 3)), int(rng.integers(2)))
            nodes.append(
                (tree, i, MODES[rng.integers(6)] if i in children else "LEAF", *children.get(i, (0, 0)), *test)
            )
            goals = [] if i in children else [tree % targets] if apart else range(targets)
            weights += [(tree, i, goal, rng.normal()) for goal in goals]
    names = "treeids nodeids modes truenodeids falsenodeids featureids values missing_value_tracks_true"
    columns = [f"nodes_{name}" for name in names.split()]
    columns += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(columns, [*zip(*nodes, strict=True), *zip(*weights, strict=True)], strict=True))


def test_they_match_onnxruntime(tmp_path):
    rng = np.random.default_rng(0)
    whole = rng.integers(-3, 4, (300, FEATURES))
    real = np.float32(whole)
    holed = np.where(rng.random(real.shape) < 0.1, np.float32("nan"), real)
    holed[0, :2] = np.inf, -np.inf
    cases = []

    def add(op, x, *arguments, **attributes):
        cases.append(op)
        model = model_of(op, x, *arguments, **attributes)
        record(tmp_path / f"{len(cases)}_{op}", model, [{"x": x}, {"x": x[:1]}], rtol=1e-4, atol=1e-5)

    for aggregate, splits in itertools.product(("SUM", "AVERAGE", "MIN", "MAX"), (1, 7, 16, 60)):
        trees = forest(rng, "target", 3, splits, apart=aggregate in ("AVERAGE", "MIN"))
        add("TreeEnsembleRegressor", holed, n_targets=3, aggregate_function=aggregate, base_values=[1.0, 2, 3], **trees)
    add("TreeEnsembleClassifier", whole, 2, classlabels_int64s=[1, 2, 3], **forest(rng, "class", 3, 8, apart=True))
    add("TreeEnsembleRegressor", np.float64(holed) + 1e-12, n_targets=1, **forest(rng, "target", 1, 8))
    for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
        trees = forest(rng, "class", 3, 8)
        add("TreeEnsembleClassifier", holed, 2, classlabels_int64s=[7, 5, 9], post_transform=transform, **trees)
    add("LinearRegressor", real, coefficients=[0.02] * FEATURES, intercepts=[0.5], post_transform="PROBIT")
    for norm in ("MAX", "L1", "L2"):
        add("Normalizer", np.vstack([real, 0 * real]), norm=norm)
    add("Scaler", whole, offset=rng.normal(size=FEATURES).tolist(), scale=rng.normal(size=FEATURES).tolist())
    add("Imputer", holed, imputed_value_floats=[1.0, 2, 3, 4, 5], replaced_value_float=np.nan)
    add("Imputer", whole, imputed_value_int64s=[9], replaced_value_int64=-1)
    add("OneHotEncoder", whole, cats_int64s=[2, -3, 0])
    add("FeatureVectorizer", whole, inputdimensions=[7])
    add("LabelEncoder", whole, keys_int64s=[3, -2, 0, 1, 8], values_floats=[1.0, 2, 3, 4, 5], default_float=0.5)
    add("LabelEncoder", holed, 1, 4, keys_floats=[np.nan, -2.0, 0.0], values_int64s=[1, 2, 3])
    assert faults(tmp_path, "--no-fallback") == {}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "the branches of a tree form a cycle"),
        ({"nodes_truenodeids": [5, 0, 0]}, "tree 0 has no node 5"),
        ({"nodes_featureids": [2, 0, 0]}, "the trees read 3 features, but the input has 2"),
        ({"nodes_featureids": [-1, 0, 0]}, "nodes_featureids holds -1"),
        ({"target_ids": [0, 1]}, "target_ids holds 1, but must be below 1"),
        ({"nodes_values": [0.0]}, "nodes_values must have 3 entries, but has 1"),
    ],
)
def test_a_broken_tree_is_refused(change, message, tmp_path):
    tree = {
        "nodes_treeids": [0, 0, 0],
        "nodes_nodeids": [0, 1, 2],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
        "nodes_featureids": [1, 0, 0],
        "nodes_values": [0.0, 0, 0],
        "nodes_truenodeids": [1, 0, 0],
        "nodes_falsenodeids": [2, 0, 0],
        "target_treeids": [0, 0],
        "target_nodeids": [1, 2],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2],
    }
    x = np.zeros((1, 2), np.float32)
    record(tmp_path / "case", model_of("TreeEnsembleRegressor", x, n_targets=1, **tree), [{"x": x}])
    onnx.save(model_of("TreeEnsembleRegressor", x, n_targets=1, **tree | change), tmp_path / "case/model.onnx")
    assert message in faults(tmp_path)["case"]
