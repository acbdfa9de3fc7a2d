import pytest
from published import MODELS

from programs import faults


@pytest.mark.parametrize("name", MODELS)
def test_it_runs_natively_and_matches_onnxruntime(tmp_path, name):
    assert faults(MODELS[name].write(tmp_path / name), "--no-fallback") == {}
