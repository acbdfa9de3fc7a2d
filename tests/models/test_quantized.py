"""`clew quantize` on a published transformer, whose activations have outliers."""

import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import numpy as np
from programs import clew


def sentences(seed):
    """Random words, between BERT's tokens for the start and the end."""
    ids = np.random.default_rng(seed).integers(2000, 12000, (4, 24))
    ids[:, 0], ids[:, -1] = 101, 102
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


@pytest.mark.parametrize(("options", "least_cosine", "most_bytes"), [(["--int8"], 0.98, 65e6), ([], 0.97, 16e6)])
def test_minilm_stays_close_on_other_sentences(tmp_path, options, least_cosine, most_bytes):
    model, out = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), tmp_path / "small.onnx"
    for name, array in sentences(0).items():
        np.save(tmp_path / f"{name}.npy", array)
    clew("quantize", model, *options, "-o", out, *(f"{name}={tmp_path / name}.npy" for name in sentences(0)))
    assert out.stat().st_size < most_bytes
    exact, rounded = (onnxruntime.InferenceSession(file).run(None, sentences(1))[0].ravel() for file in (model, out))
    assert exact @ rounded > least_cosine * np.linalg.norm(exact) * np.linalg.norm(rounded)
