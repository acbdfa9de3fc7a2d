"""The example `train`, on copies of the held-out digits that are moved by a pixel, so nothing is downloaded."""

import re

import onnxruntime
import pytest
from safetensors.numpy import load_file

import numpy as np
from programs import ROOT, example

FOLDER = ROOT / "examples/mnist"
DIGITS = load_file(FOLDER / "digits.safetensors")


def lines_of(images):
    table = np.column_stack([images.reshape(-1, 784), DIGITS["labels"]])
    return [",".join(map(str, row)) for row in table]


HELD_OUT, MOVED = lines_of(DIGITS["images"]), lines_of(np.roll(DIGITS["images"], 1, axis=-1))


def train(folder, lines, *arguments, status=0):
    (folder / "digits.csv").write_text("\n".join(lines))
    return example("train", folder / "digits.csv", "--output", folder / "lenet.safetensors", *arguments, status=status)


def test_the_loss_falls_and_the_files_hold_the_trained_network(tmp_path):
    printed = train(tmp_path, HELD_OUT + MOVED, "--epochs", 100, "--save", tmp_path / "lenet.onnx").stdout
    assert "Training on 100 digits" in printed
    losses = [float(each) for each in re.findall(r"loss (\S+)", printed)]
    assert len(losses) == 10
    assert losses[-1] < losses[0] / 4

    session = onnxruntime.InferenceSession(tmp_path / "lenet.onnx")
    (probabilities,) = session.run(["probabilities"], {"images": DIGITS["images"]})
    right = (probabilities.argmax(1) == DIGITS["labels"]).sum()
    assert right >= 90
    assert f"{right} of 100 held-out digits are right." in printed

    written, committed = (load_file(folder / "lenet.safetensors") for folder in (tmp_path, FOLDER))
    assert {name: (each.shape, each.dtype) for name, each in written.items()} == {
        name: (each.shape, each.dtype) for name, each in committed.items()
    }


def test_a_seed_decides_the_weights(tmp_path):
    def weights(seed):
        train(tmp_path, MOVED, "--epochs", 2, "--seed", seed)
        return (tmp_path / "lenet.safetensors").read_bytes()

    assert weights(1) == weights(1) != weights(2)


@pytest.mark.parametrize("line", ["1,2,3", "0," * 784 + "10", "256," + "0," * 783 + "1", "0," * 785, "pixel,label"])
def test_a_bad_line_is_a_clear_error(line, tmp_path):
    assert "digits.csv:2: expected 784 grey levels" in train(tmp_path, [MOVED[0], line], status=1).stderr


def test_held_out_digits_are_never_trained_on(tmp_path):
    assert "has 0 digits that are not held out" in train(tmp_path, HELD_OUT, status=1).stderr
