"""What `clew grad` makes of MiniLM and ResNet-18, against PyTorch."""

import numpy as np
import onnx
import onnxruntime
import pytest
from gradients import GRADIENTS, TOLERANCE, in_pytorch

from programs import clew


@pytest.fixture(scope="module", params=GRADIENTS)
def subject(request, tmp_path_factory):
    """The gradient's file, and for each data set its feeds and PyTorch's results by name."""
    gradient, folder = GRADIENTS[request.param](np.random.default_rng(0)), tmp_path_factory.mktemp(request.param)
    path = folder / "gradient.onnx"
    clew("grad", gradient.model, "--wrt", *gradient.varied, "-o", path)
    onnx.checker.check_model(path, full_check=True)
    names = [output.name for output in onnx.load(path).graph.output]
    assert names[1:] == [f"adj_{name}" for name in gradient.varied]
    return path, [(each, dict(zip(names, in_pytorch(gradient, each, folder), strict=True))) for each in gradient.feeds]


def natively(path, feeds, names, folder):
    for name, array in feeds.items():
        np.save(folder / f"{name}.npy", array)
    clew("run", path, *(f"{name}={folder / name}.npy" for name in feeds), "--no-fallback", "--out", folder)
    return [np.load(folder / f"{name}.npy") for name in names]


def on_onnxruntime(path, feeds, names, _):
    return onnxruntime.InferenceSession(path).run(names, feeds)


@pytest.mark.parametrize("run", [natively, on_onnxruntime])
def test_gradients_equal_those_of_pytorch(subject, run, tmp_path):
    path, data_sets = subject
    for feeds, expected in data_sets:
        for result, (name, wanted) in zip(run(path, feeds, [*expected], tmp_path), expected.items(), strict=True):
            largest = np.abs(wanted).max()
            assert largest > 0, name
            np.testing.assert_allclose(result, wanted, rtol=0, atol=TOLERANCE * largest, err_msg=name, strict=True)
