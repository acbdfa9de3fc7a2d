import onnxruntime
import pytest

import numpy as np
from programs import example


def read_picture(path, size):
    header = f"P4\n{size} {size}\n".encode()
    data = path.read_bytes()
    assert data.startswith(header)
    return np.unpackbits(np.frombuffer(data[len(header) :], np.uint8).reshape(size, -1), axis=1)[:, :size]


def step(cells):
    neighbours = np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1), (3, 3)).sum(axis=(2, 3)) - cells
    return ((neighbours == 3) | (cells & (neighbours == 2))).astype(np.uint8)


def as_words(cells):
    return np.packbits(np.pad(cells, ((0, 0), (0, -cells.shape[1] % 32))), axis=1, bitorder="little").view(np.uint32)


@pytest.mark.parametrize("size", [1, 77, 1088])
def test_the_picture_and_the_saved_model_follow_the_rules(size, tmp_path):
    example("life", "--size", size, "--steps", 0, "--picture", tmp_path / "first.pbm")
    printed = example(
        "life", "--size", size, "--steps", 5, "--picture", tmp_path / "last.pbm", "--save", tmp_path / "life.onnx"
    ).stdout
    first = expected = read_picture(tmp_path / "first.pbm", size)
    for _ in range(5):
        expected = step(expected)
    np.testing.assert_array_equal(read_picture(tmp_path / "last.pbm", size), expected)
    assert f"in {as_words(first).nbytes} bytes" in printed
    assert f"{expected.sum()} alive" in printed
    assert "matches plain C++" in printed

    session = onnxruntime.InferenceSession(tmp_path / "life.onnx")
    [words] = session.run(None, {"cells": as_words(first), "steps": np.array(5)})
    np.testing.assert_array_equal(words, as_words(expected))


def test_a_picture_that_cannot_be_written_is_an_error(tmp_path):
    assert "cannot write" in example("life", "--size", 8, "--picture", tmp_path / "no/life.pbm", status=1).stderr
