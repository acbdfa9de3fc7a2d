"""The operators of ai.onnx.ml, on what converters seldom write: every test of a tree, missing values, bad tables."""

import itertools

import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import numpy as np
from programs import clew, faults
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


def forest(rng, prefix, targets, splits, *, apart=False, trees=29, modes=MODES, features=range(FEATURES)):
    """Trees grow at their newest leaves, so they are deep. Thresholds are whole, and so are often met exactly."""
    nodes, weights = [], []
    for tree in range(trees):
        children = {}
        for split in range(rng.integers(0, splits)):
            leaves = [i for i in range(2 * split + 1) if i not in children]
            children[int(rng.choice(leaves[-2:]))] = (2 * split + 1, 2 * split + 2)
        for i in range(2 * len(children) + 1):
            test = (features[rng.integers(len(features))], float(rng.integers(-2, 3)), int(rng.integers(2)))
            nodes.append(
                (tree, i, modes[rng.integers(len(modes))] if i in children else "LEAF", *children.get(i, (0, 0)), *test)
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
    add("LabelEncoder", whole << 61, keys_int64s=[-(2**63), 2**61, 0, 2**63 - 1], values_int64s=[1, 2, 3, 4])
    add("LabelEncoder", whole + (3 - 2**63), keys_int64s=[-(2**63), 2 - 2**63], values_int64s=[1, 2])
    assert faults(tmp_path, "--no-fallback") == {}


def awkward_rows(rng, rows, features):
    """Each is at a threshold, or next to one, or is no usual number."""
    x = np.float32(rng.integers(-2, 3, (rows, features)))
    x = np.where(rng.random(x.shape) < 0.3, np.nextafter(x, np.float32(rng.normal(size=x.shape) * 99)), x)
    return np.where(
        rng.random(x.shape) < 0.1, rng.choice(np.float32([np.nan, -np.nan, np.inf, -np.inf, -0.0]), x.shape), x
    )


@pytest.mark.parametrize("threads", [1, 3])
def test_forests_of_any_size_take_any_number_of_rows(threads, tmp_path):
    rng = np.random.default_rng(1)
    kinds = {
        "one_deep_tree": (1, {"splits": 300, "trees": 1}),
        "deep": (2, {"splits": 90}),
        "three_parts": (1, {"splits": 6, "trees": 1001}),
        "boosted_in_parts": (2, {"splits": 3, "trees": 1003, "apart": True}),
        "more_targets_than_trees": (40, {"splits": 5, "apart": True}),
        "many_targets": (19, {"splits": 5}),
        "few_of_many_features": (1, {"splits": 9, "features": [3, 100, 299]}),
        "many_features": (1, {"splits": 30, "features": range(300)}),
        "one_tree_of_many_features": (1, {"splits": 300, "trees": 1, "features": range(900), "modes": MODES[:4]}),
        "stumps_of_many_features": (1, {"splits": 3, "features": range(200), "modes": MODES[:4], "trees": 30}),
        "far_apart_features": (1, {"splits": 3, "features": range(0, 900, 9), "modes": MODES[:4], "trees": 12}),
        "links_of_64_bits": (1, {"splits": 60, "features": range(40000), "modes": MODES[:4], "trees": 800}),
        "one_feature": (1, {"splits": 4, "features": [0], "modes": MODES[:1]}),
        "only_equalities": (1, {"splits": 20, "modes": MODES[4:]}),
    }
    for name, (targets, options) in kinds.items():
        features = max(options.get("features", [FEATURES])) + 1
        x = awkward_rows(rng, min(2500, 10**6 // features), features)
        model = model_of("TreeEnsembleRegressor", x, n_targets=targets, **forest(rng, "target", targets, **options))
        record(tmp_path / name, model, [{"x": x[:rows]} for rows in (2500, 0, 1, 10, 11, 12, 47)], rtol=0, atol=3e-4)
    fixed = model_of("TreeEnsembleRegressor", x, n_targets=1, **forest(rng, "target", 1, 9, features=range(4)))
    for rows in (0, 3, 11, 30):
        fixed.graph.input[0].type.tensor_type.shape.dim[0].dim_value = rows
        record(tmp_path / f"always_{rows}_rows", fixed, [{"x": x[:rows]}], rtol=0, atol=3e-4)
    assert faults(tmp_path, "--no-fallback", f"--threads={threads}") == {}


def test_forests_that_are_alike_in_size_keep_their_own_code(tmp_path):
    """Equal kernels are compiled once, and those of a bagged ensemble differ only in a depth or a number of keys."""
    rng = np.random.default_rng(5)
    x = awkward_rows(rng, 50, FEATURES)
    models = [
        model_of("TreeEnsembleRegressor", x, n_targets=1, **forest(rng, "target", 1, 9, trees=1)) for _ in range(9)
    ]
    for i, other in enumerate(models[1:], 1):
        other.graph.node[0].output[0] = other.graph.output[0].name = f"y{i}"
        models[0].graph.node.extend(other.graph.node)
        models[0].graph.output.extend(other.graph.output)
    record(tmp_path / "case", models[0], [{"x": x}, {"x": x[:1]}], rtol=0, atol=0)
    assert faults(tmp_path, "--no-fallback") == {}


def test_a_row_has_the_same_bits_in_any_batch_on_any_threads(tmp_path):
    rng = np.random.default_rng(2)
    x = awkward_rows(rng, 700, FEATURES)
    trees = forest(rng, "target", 1, 9, trees=700)
    onnx.save(model_of("TreeEnsembleRegressor", x, n_targets=1, **trees), tmp_path / "model.onnx")

    def bits(rows, threads):
        np.save(tmp_path / "x.npy", x[:rows])
        clew("run", tmp_path / "model.onnx", f"x={tmp_path}/x.npy", f"--threads={threads}", "--out", tmp_path / "out")
        return np.load(tmp_path / "out/y0.npy").tobytes()

    all_rows = bits(700, 1)
    for rows, threads in ((700, 2), (700, 5), (30, 2), (1, 1), (1, 2)):
        assert bits(rows, threads) == all_rows[: 4 * rows]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sets_of_categories(dtype, tmp_path):
    """Each tree tests for two sets, out of more categories than a key has bits, and then for a threshold."""
    rng = np.random.default_rng(3)
    trees, members = 13, []
    # The reference takes a 0 for the end of a set.
    for _ in range(2 * trees):
        members += [*1 + rng.choice(80, rng.integers(1, 40), replace=False), np.nan]
    node, leaf = 3 * np.arange(trees), 4 * np.arange(trees)
    x = dtype(rng.integers(-1, 82, (200, 2)))
    x[::7, 0] = x[::5, 1] = np.nan
    attributes = {
        "tree_roots": node,
        "nodes_modes": numpy_helper.from_array(np.uint8([6, 6, 0] * trees)),
        "nodes_featureids": rng.integers(2, size=3 * trees),
        "nodes_splits": numpy_helper.from_array(dtype([0, 0, 40] * trees)),
        "nodes_missing_value_tracks_true": rng.integers(2, size=3 * trees),
        "nodes_truenodeids": np.c_[node + 1, leaf, leaf + 2].ravel(),
        "nodes_falsenodeids": np.c_[node + 2, leaf + 1, leaf + 3].ravel(),
        "nodes_trueleafs": [0, 1, 1] * trees,
        "nodes_falseleafs": [0, 1, 1] * trees,
        "membership_values": numpy_helper.from_array(dtype(members)),
        "leaf_targetids": rng.integers(2, size=4 * trees),
        "leaf_weights": numpy_helper.from_array(dtype(rng.integers(1000, size=4 * trees))),
    }
    model = model_of("TreeEnsemble", x, 1, 5, n_targets=2, **attributes)
    record(tmp_path / "case", model, [{"x": x}, {"x": x[:1]}], ReferenceEvaluator(model), rtol=0, atol=0)
    assert faults(tmp_path, "--no-fallback") == {}


def test_a_chain_of_equalities_over_copies_of_a_subtree_is_one_step(tmp_path):
    """That is how converters write a set."""
    links = 20
    nodes = [(4 * links, "LEAF", 0, 0, 0, 0.0)]
    weights = {4 * links: 1.0}
    for i in range(0, 4 * links, 4):
        nodes += [(i, "BRANCH_EQ", i + 1, i + 4, 0, i / 2), (i + 1, "BRANCH_LEQ", i + 2, i + 3, 1, 9.0)]
        nodes += [(leaf, "LEAF", 0, 0, 0, 0.0) for leaf in (i + 2, i + 3)]
        weights |= {i + 2: 2.0, i + 3: 3.0}
    names = ["nodeids", "modes", "truenodeids", "falsenodeids", "featureids", "values"]
    tree = {f"nodes_{name}": column for name, column in zip(names, zip(*sorted(nodes), strict=True), strict=True)}
    zeros = [0] * len(weights)
    leaves = {"target_nodeids": list(weights), "target_weights": list(weights.values()), "target_treeids": zeros}
    x = np.float32(np.random.default_rng(4).integers(45, size=(200, 2)))
    model = model_of(
        "TreeEnsembleRegressor", x, n_targets=1, nodes_treeids=[0] * len(nodes), target_ids=zeros, **tree, **leaves
    )
    record(tmp_path / "case", model, [{"x": x}], rtol=0, atol=0)
    assert faults(tmp_path, "--no-fallback") == {}
    assert " in 2 steps" in clew("explain", tmp_path / "case/model.onnx").stdout
    assert "this thread's share" in clew("explain", "--passes", tmp_path / "case/model.onnx").stdout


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
