"""Recurrent layers, prefixes and signals, with fixed and with run-time sizes."""

from itertools import product

import pytest

import numpy as np
from single_node import Node, normal, whole, wrong_answers


def layer(op, direction="forward", lengths=None, hidden=19, **attributes):
    gates, sides = {"RNN": 1, "GRU": 3, "LSTM": 4}[op], 2 if direction == "bidirectional" else 1
    rows, states = gates * hidden, [normal(sides, 3, hidden) for _ in range(2 if op == "LSTM" else 1)]
    weights = [normal(sides, rows, 4), normal(sides, rows, hidden) / 4, normal(sides, 2 * rows)]
    peepholes = [normal(sides, 3 * hidden)] if op == "LSTM" else []
    lengths = lengths and np.int32(lengths)
    inputs = normal(5, 3, 4), *weights, lengths, *states, *peepholes
    return Node(op, *inputs, outputs=1 + len(states), hidden_size=hidden, direction=direction, **attributes)


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers(tmp_path, op):
    # Of an empty sequence, ONNX Runtime's RNN gives another state than its GRU and LSTM do.
    lengths = [5, 1 if op == "RNN" else 0, 2]
    nodes = [layer(op), layer(op, "reverse", clip=0.8, hidden=2), layer(op, "bidirectional", lengths)]
    assert wrong_answers(tmp_path, nodes) == {}


def test_options_of_recurrent_layers(tmp_path):
    parameters = {"activation_alpha": [0.3, 0.2], "activation_beta": [0.4]}
    nodes = [
        layer("GRU", linear_before_reset=1),
        layer("LSTM", input_forget=1),
        layer("LSTM", activations=["HardSigmoid", "Softsign", "LeakyRelu"], **parameters),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_prefixes(tmp_path):
    x = normal(3, 21, 18)
    nodes = [Node("CumSum", x, axis, exclusive=e, reverse=r) for axis, e, r in product((1, -1), (0, 1), (0, 1))]
    small = whole(-3, 4, 6, 5, dtype=np.int32)
    nodes += [Node("CumProd", small, axis, expect=[np.cumprod(small, axis, np.int32)]) for axis in (0, 1)]
    nodes += [Node("CumSum", normal(0, 3), 0), Node("ReverseSequence", x, whole(1, 4, 21))]
    assert wrong_answers(tmp_path, nodes) == {}


def parts(z):
    return np.float32(np.stack([z.real, z.imag], -1))


@pytest.mark.parametrize("length", [1, 2, 45, 67, 256, 286])
def test_fourier_transforms(tmp_path, length):
    x = normal(2, length, 3, 2)
    z = np.float64(x) @ [1, 1j]
    nodes = [
        Node("DFT", x, None, 1, expect=[parts(np.fft.fft(z, axis=1))]),
        Node("DFT", x, length + 3, 1, inverse=1, expect=[parts(np.fft.ifft(z, length + 3, 1))]),
    ]
    assert wrong_answers(tmp_path, nodes) == {}


def test_real_signals(tmp_path):
    x, spectrum = normal(2, 100, 1), normal(2, 9, 2)
    restored = np.float32(np.fft.irfft(spectrum @ [1, 1j], 15))[..., None]
    nodes = [
        Node("DFT", x, 60, onesided=1, expect=[parts(np.fft.rfft(np.float64(x[..., 0]), 60))]),
        Node("DFT", spectrum, 15, onesided=1, inverse=1, expect=[restored]),
        Node("STFT", x, 7, normal(16)),
        Node("STFT", x, 30, None, 32, onesided=0),
        Node("MelWeightMatrix", 40, 400, 16000, 20.0, 7600.0),
    ]
    assert wrong_answers(tmp_path, nodes) == {}
