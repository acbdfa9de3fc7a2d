"""The pipeline example, against timm's own preprocessing and network."""

from pathlib import Path

import onnx
import onnxruntime
import pytest

import numpy as np
from programs import ROOT, clew, example, run

PHOTOGRAPH = ROOT / "examples/pipeline/china.jpg"
TOLERANCE = 1e-4


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    path = tmp_path_factory.mktemp("timm") / "reference.npz"
    run(ROOT / "build/exporter/bin/python", Path(__file__).parent / "timm_reference.py", PHOTOGRAPH, path)
    return np.load(path)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The file, and what the example printed."""
    path = tmp_path_factory.mktemp("pipeline") / "pipeline.onnx"
    return path, example("pipeline", "--save", path).stdout


def test_it_names_what_timm_names(saved, reference):
    path, printed = saved
    labels = onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map["labels"].split("\n")
    best = np.argsort(-reference["wide_probabilities"])[:5]
    assert "All three agree." in printed
    assert [line.split("%  ")[1] for line in printed.splitlines()[-5:]] == [labels[i] for i in best]


@pytest.mark.parametrize("size", ["wide", "tall", "small"])
def test_the_one_file_runs_natively_and_in_stock_onnxruntime(saved, reference, size, tmp_path):
    path, _ = saved
    onnx.checker.check_model(path, full_check=True)
    np.save(tmp_path / "image.npy", reference[size])
    clew("run", path, f"image={tmp_path / 'image.npy'}", "--no-fallback", "--out", tmp_path)
    names = ["classes", "probabilities"]
    native = [np.load(tmp_path / f"{name}.npy") for name in names]
    expected = reference[f"{size}_probabilities"]
    for classes, probabilities in native, onnxruntime.InferenceSession(path).run(names, {"image": reference[size]}):
        assert classes[0] == expected.argmax()
        np.testing.assert_allclose(probabilities, expected[classes], atol=TOLERANCE)
        np.testing.assert_allclose(probabilities, np.sort(expected)[::-1][:5], atol=TOLERANCE)


def test_a_file_that_is_not_a_whole_jpeg_is_an_error(tmp_path):
    (tmp_path / "cut.jpg").write_bytes(PHOTOGRAPH.read_bytes()[:50_000])
    assert "cut.jpg: Premature end of JPEG file" in example("pipeline", tmp_path / "cut.jpg", status=1).stderr
    assert "Not a JPEG file" in example("pipeline", ROOT / "LICENSE", status=1).stderr
