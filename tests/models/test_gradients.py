"""What `clew grad` makes of MiniLM and ResNet-18, against PyTorch."""

import onnx
import onnxruntime
import pytest
from gradients import GRADIENTS, TOLERANCE, in_pytorch, natively, with_activations

import numpy as np


@pytest.fixture(scope="module", params=GRADIENTS)
def subject(request, tmp_path_factory):
    gradient = GRADIENTS[request.param](np.random.default_rng(0))
    path = with_activations(gradient, tmp_path_factory.mktemp(request.param))
    onnx.checker.check_model(path, full_check=True)
    return gradient, path


def on_onnxruntime(path, feeds):
    session = onnxruntime.InferenceSession(path)
    return {port.name: result for port, result in zip(session.get_outputs(), session.run(None, feeds), strict=True)}


@pytest.mark.parametrize("run", [natively, on_onnxruntime])
def test_gradients_equal_those_of_pytorch(subject, run, tmp_path):
    gradient, path = subject
    for feeds in gradient.feeds:
        results = run(path, feeds)
        for name, expected in in_pytorch(gradient, feeds, results, tmp_path).items():
            bound = TOLERANCE * np.abs(expected).max()
            assert bound > 0, name
            np.testing.assert_allclose(results[name], expected, rtol=0, atol=bound, err_msg=name, strict=True)
