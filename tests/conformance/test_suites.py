import shutil

import onnx
import pytest
from onnx import numpy_helper
from operator_page import PAGE, page
from suites import EXCEPTIONS, outcomes

import numpy as np
from programs import CONFORMANCE, faults


@pytest.fixture(scope="module")
def results():
    return outcomes()


def test_every_case_passes_natively_or_is_listed(results):
    unlisted = [each for each in results if not each.is_native and not each.exception]
    assert {each.folder.name: each.native["message"] for each in unlisted} == {}


def test_listed_cases_fail_for_their_reasons(results):
    listed = [each for each in results if each.exception]
    assert {each.exception for each in listed} == set(EXCEPTIONS)
    for each in listed:
        known = EXCEPTIONS[each.exception]
        assert known.message in each.native["message"], each.folder.name
        assert each.passes == known.passes, each.with_fallback


def test_the_page_of_operators_is_current(results):
    assert PAGE.read_text() == page(results), "run `make docs`"


@pytest.mark.parametrize("name", ["test_dft_inverse", "test_dft_inverse_opset19"])
def test_the_inverse_transforms_match_exact_results(tmp_path, name):
    data_set = shutil.copytree(CONFORMANCE / "node" / name, tmp_path / name) / "test_data_set_0"
    x = numpy_helper.to_array(onnx.load_tensor(data_set / "input_0.pb"))
    y = np.fft.ifft(np.float64(x) @ [1, 1j], axis=1)
    onnx.save_tensor(numpy_helper.from_array(np.float32(np.stack([y.real, y.imag], -1))), data_set / "output_0.pb")
    assert faults(tmp_path, "--no-fallback") == {}
