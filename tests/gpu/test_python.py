"""The Python package on a GPU."""

import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal
from on_device import DEVICE

import numpy as np
from programs import BUILD

sys.path.insert(0, str(BUILD / "python"))
import clew

ADDS = b"""<opset_import: ["": 21]> g (float[n] past, float[n] x) => (float[n] next, float[n] y) {
    next = Add(past, x)
    y = Neg(next)
}"""
X = np.float32([1, 2, 3])


class Foreign:
    """Another library's tensor, which has only DLPack, and that from before it had versions."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_arrays_stay_on_the_device_between_calls():
    session = clew.InferenceSession(ADDS, providers=[(clew.get_ep_name(), {"device": DEVICE})])
    total = clew.DeviceArray(X, DEVICE)
    for wrap in (lambda array: array, Foreign):
        (total,) = session.run_on_device(["next"], {"past": wrap(total), "x": X})
    assert (total.device, total.shape, total.__dlpack_device__()) == (DEVICE, (3,), (2 if DEVICE == "cuda" else 4, 0))
    assert_array_equal(total.numpy(), 3 * X, strict=True)
    assert_array_equal(session.run(["y"], {"past": total, "x": total})[0], -6 * X, strict=True)
    with pytest.raises(clew.InvalidArgument, match="the input 'past' is in the memory of a GPU"):
        clew.InferenceSession(ADDS).run(None, {"past": total, "x": X})


def test_a_stream_and_a_library_take_a_device(tmp_path):
    stream = clew.Stream(ADDS, {"next": "past"}, {"past": X}, device=DEVICE)
    results = [stream.run_on_device(None, {"x": X})[0] for _ in range(2)]
    assert_array_equal([each.numpy() for each in results], [-2 * X, -3 * X])
    assert "(on the GPU)" in stream.explain()
    assert "a GPU's driver" in Path(
        clew.compile_library(ADDS, tmp_path / "adds", device=DEVICE).header
    ).read_text().replace("\n//", "")
