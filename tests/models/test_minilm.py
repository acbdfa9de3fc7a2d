"""A published model that was not written with Clew."""

import json

import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import numpy as np
from case_writer import write_data_set
from lifting import rebuild
from programs import faults


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """One folder with a data set for each size, so that `clew test` runs them all from one compilation."""
    folder = tmp_path_factory.mktemp("models") / "minilm"
    folder.mkdir()
    (folder / "model.onnx").symlink_to(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    (folder / "data.json").write_text(json.dumps({"rtol": 0, "atol": 1e-4}))
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    rng = np.random.default_rng(0)
    for number, shape in enumerate((batch, length) for batch in (1, 3) for length in (7, 128, 300)):
        # Each later sentence of a batch is shorter, and padded.
        mask = np.int64(np.arange(shape[1]) < shape[1] // np.arange(1, shape[0] + 1)[:, None])
        feeds = {
            "input_ids": rng.integers(1000, 30000, shape) * mask,
            "attention_mask": mask,
            "token_type_ids": rng.integers(0, 2, shape),
        }
        write_data_set(folder, number, [feeds[each.name] for each in session.get_inputs()], session.run(None, feeds))
    return folder


def test_it_runs_natively_and_matches_onnxruntime(case):
    assert faults(case, "--no-fallback") == {}


def test_its_lifted_source_gives_the_same_outputs(case, tmp_path):
    assert faults(rebuild([case], tmp_path), "--backend", "ort") == {}
