"""Writes tiny.nam: a WaveNet with seeded random weights, which distorts but models no real amplifier."""

import json
from pathlib import Path

import numpy as np

DILATIONS = [1, 3, 9, 27, 81]
TAPS = 3
HEAD_SCALE = 0.3


def main() -> None:
    # Small biases keep the output centred.
    drive, weight, bias = [3.0], [0.4], [0.002]
    arrays, deviations = [], []
    for inputs, channels, head_size, head_bias in [(1, 4, 2, False), (4, 2, 1, True)]:
        arrays.append(
            {"input_size": inputs, "condition_size": 1, "channels": channels, "kernel_size": TAPS}
            | {"dilations": DILATIONS, "activation": "Tanh", "gated": False}
            | {"head_size": head_size, "head_bias": head_bias}
        )
        dilated = weight * (channels * channels * TAPS) + bias * channels
        mixin = weight * channels
        residual = weight * (channels * channels) + bias * channels
        head = weight * (channels * head_size) + bias * (head_size * head_bias)
        rechannel = (drive if inputs == 1 else weight) * (inputs * channels)
        deviations += rechannel + (dilated + mixin + residual) * len(DILATIONS) + head
    weights = np.random.default_rng(1).normal(0, deviations).round(3).tolist()
    model = {
        "version": "0.5.4",
        "architecture": "WaveNet",
        "sample_rate": 48000,
        "config": {"layers": arrays, "head": None, "head_scale": HEAD_SCALE},
        "weights": [*weights, HEAD_SCALE],
    }
    Path(__file__).with_name("tiny.nam").write_text(json.dumps(model) + "\n")


if __name__ == "__main__":
    main()
