import onnx
import onnxruntime
import pytest

import numpy as np
from programs import clew

TEXT = """<ir_version: 10, opset_import: ["": 21]>
spring (float[n,2] x, float[n] mass, float gain, int64 unused) => (float[n] energy, float[n,2] force)
<float[2] stiffness = {2, 3}, float gain = {0.5}, int64[1] last = {1}> {
  force = Mul(x, stiffness)
  work = Mul(force, x)
  total = ReduceSum <keepdims = 0> (work, last)
  scaled = Mul(total, gain)
  energy = Mul(scaled, mass)
}"""
X = np.array([[1, 2], [3, -1], [0, 4]], np.float32)
MASS, SEED, STIFFNESS = (np.array(values, np.float32) for values in ([1, 2, 3], [1, 10, 100], [2, 3]))
FEEDS = {"x": X, "mass": MASS, "unused": np.array(0)}


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "spring.onnxtxt"
    path.write_text(TEXT)
    return path


def differentiated(model, *options, **seeds):
    out = model.with_name("slopes.onnx")
    clew("grad", model, *options, "-o", out)
    onnx.checker.check_model(out, full_check=True)
    session = onnxruntime.InferenceSession(out)
    return dict(zip((y.name for y in session.get_outputs()), session.run(None, FEEDS | seeds), strict=True))


def test_a_jacobian_needs_no_seed(model):
    results = differentiated(model, "--jacobian", "--of", "energy", "--wrt", "mass", "stiffness")
    np.testing.assert_allclose(results["denergy/dmass"], np.diag(X**2 @ STIFFNESS / 2))
    np.testing.assert_allclose(results["denergy/dstiffness"], MASS[:, None] * X**2 / 2)


def test_inputs_and_weights_get_adjoints(model):
    results = differentiated(model, "--of", "energy", "--wrt", "x", "stiffness", "gain", "mass", adj_energy=SEED)
    assert list(results) == ["energy", "force", "adj_x", "adj_stiffness", "adj_gain", "adj_mass"]
    total = X**2 @ STIFFNESS
    np.testing.assert_allclose(results["energy"], total * MASS / 2)
    np.testing.assert_allclose(results["adj_x"], (SEED * MASS)[:, None] * X * STIFFNESS)
    np.testing.assert_allclose(results["adj_stiffness"], (SEED * MASS) @ X**2 / 2)
    np.testing.assert_allclose(results["adj_gain"], (SEED * MASS) @ total)
    np.testing.assert_allclose(results["adj_mass"], SEED * total / 2)
    declared = onnx.load(model.with_name("slopes.onnx")).graph.output[2].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in declared] == ["n", 2]


def test_several_outputs_add_up(model):
    results = differentiated(model, "--of", "force", "--of", "energy", "--wrt", "x", adj_energy=SEED, adj_force=X)
    np.testing.assert_allclose(results["adj_x"], ((SEED * MASS)[:, None] + 1) * X * STIFFNESS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--wrt", "x"], "say which output to differentiate, with `of`: energy, force"),
        (["--of", "power", "--wrt", "x"], "no output named 'power'; it has energy, force"),
        (["--of", "energy", "--wrt", "y"], "no input or weight named 'y'"),
        (["--of", "energy", "--wrt", "unused"], "'unused' is int64[], which has no derivative"),
        (["--of", "energy", "--wrt", "x", "x"], "'x' is listed twice"),
    ],
)
def test_mistakes_are_named_and_write_nothing(model, options, message):
    out = model.with_name("slopes.onnx")
    assert message in clew("grad", model, *options, "-o", out, status=1).stderr
    assert not out.exists()
