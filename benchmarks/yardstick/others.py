"""Two more models for each class, unlike those in workloads.py, so that speed is not had on those alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
from builder import F32, Model, Value


def adaptive_ode(m: Model) -> Any:
    """A Van der Pol oscillator by Bogacki and Shampine's method, which repeats a step that errs too much."""
    m.tolerance = 1e-2  # rounding moves the sizes of the steps

    def slope(y: Value) -> Any:
        x, v = m.Split(y, num_outputs=2, outputs=2)
        return m.Concat(v, 2.0 * (1.0 - x * x) * v - x, axis=0)

    def step(_: Value, y: Value, t: Value, h: Value) -> Any:
        h = m.Min(h, 10.0 - t)
        k1 = slope(y)
        k2 = slope(y + 0.5 * h * k1)
        k3 = slope(y + 0.75 * h * k2)
        ahead = y + h * (2 / 9 * k1 + 1 / 3 * k2 + 4 / 9 * k3)
        error = h * m.ReduceL2(-5 / 72 * k1 + 1 / 12 * k2 + 1 / 9 * k3 - 1 / 8 * slope(ahead), keepdims=0)
        good = m.Less(error, 1e-4)
        y, later = m.branch(good, lambda: ahead, lambda: y), m.Where(good, t + h, t)
        return [m.Less(later, 9.9999), y, later, h * m.Clip(0.9 * m.Pow(1e-4 / (error + 1e-12), 1 / 3), 0.2, 5.0)]

    return m.loop(10000, True, [m.input("start", np.array([2, 0], np.float32)), 0.0, 0.1], step)[:1]


def beam_search(m: Model) -> Any:
    """Four beams of 48 tokens from a small recurrent model, with their histories reordered in each step."""
    beams, width, vocabulary = 4, 32, 64
    embedding = m.normal(vocabulary, width)

    def step(_: Value, state: Value, score: Value, history: Value) -> Any:
        totals = m.LogSoftmax(3.0 * m.linear(state, width, vocabulary)) + m.Unsqueeze(score, [1])
        score, best = m.TopK(m.Reshape(totals, [-1]), [beams], outputs=2)
        parent, token = best / vocabulary, m.Mod(best, vocabulary)
        state = m.Tanh(m.linear(m.Gather(state, parent), width, width) + m.Gather(embedding, token))
        return [True, state, score, m.Concat(m.Gather(history, parent), m.Unsqueeze(token, [1]), axis=1)]

    start = [m.input("state", m.normal(beams, width)), np.zeros(beams, np.float32), np.zeros((beams, 0), np.int64)]
    return m.loop(48, True, start, step)[1:]


def gru_denoiser(m: Model) -> Any:
    """One frame of band energies through two GRUs that hand their states back."""
    x = m.Tanh(m.linear(m.Log(m.input("bands", m.uniform(0.1, 4, 1, 1, 42))), 42, 24))
    inputs, states = 24, []
    for units in (48, 96):
        weights = [m.normal(1, 3 * units, size, scale=size**-0.5) for size in (inputs, units)]
        before = m.input(f"state_{units}", m.normal(1, 1, units, scale=0.1))
        bias = m.normal(1, 6 * units, scale=0.1)
        states.append(m.GRU(x, *weights, bias, None, before, hidden_size=units, linear_before_reset=1, outputs=2)[1])
        x, inputs = m.Concat(x, states[-1], axis=2), inputs + units
    return [m.Sigmoid(m.linear(x, inputs, 22)), *states]


def gesture_tcn(m: Model) -> Any:
    """Dilated causal convolutions with gates over 64 readings of a six-axis sensor."""
    x = m.Conv(m.input("motion", m.normal(1, 6, 64)), m.normal(12, 6, 1, scale=0.4))
    for dilation in (1, 2, 4, 8):
        y = m.Conv(x, m.normal(24, 12, 3, scale=0.2), m.normal(24), dilations=[dilation], pads=[2 * dilation, 0])
        signal, gate = m.Split(y, axis=1, num_outputs=2, outputs=2)
        x = x + m.Tanh(signal) * m.Sigmoid(gate)
    return [m.Softmax(m.linear(m.ReduceMean(x, [2], keepdims=0), 12, 5))]


def edge_map(m: Model) -> Any:
    """Grey, blur, gradient and gamma on a full-HD frame."""
    frame = m.Cast(m.input("frame", m.rng.integers(0, 256, (1, 3, 1080, 1920), np.uint8), [1, 3, "h", "w"]), to=F32)
    grey = m.ReduceSum(frame * np.array([0.299, 0.587, 0.114]).reshape(3, 1, 1), [1]) / 255.0
    smooth = m.AveragePool(grey, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
    sobel = np.outer([1.0, 2, 1], [-1, 0, 1])
    gradient = m.Conv(smooth, np.stack([sobel, sobel.T])[:, None], pads=[1] * 4)
    return [m.Pow(m.Clip(m.ReduceL2(gradient, [1]), 0.01, 1.0), 0.45)]


def mixture_step(m: Model) -> Any:
    """One round of expectation and maximisation for 16 round Gaussians over 100,000 points."""
    points = m.input("points", m.normal(100_000, 4), ["points", 4])
    offset = m.Unsqueeze(points, [1]) - m.input("centres", m.normal(16, 4))
    shares = m.Softmax(-0.5 * m.ReduceSumSquare(offset, [2], keepdims=0))
    weight = m.ReduceSum(shares, [0], keepdims=0)
    return [m.Transpose(shares) @ points / m.Unsqueeze(weight, [1]), weight]


def unet(m: Model) -> Any:
    """Three levels with instance norms, transposed convolutions and skips, on 128 x 128 pixels."""

    def block(x: Value, inputs: int, outputs: int) -> Any:
        for channels in (inputs, outputs):
            x = m.conv(x, channels, outputs, 3)
            x = m.LeakyRelu(m.InstanceNormalization(x, m.uniform(0.8, 1.2, outputs), m.normal(outputs, scale=0.1)))
        return x

    skips = [block(m.input("image", m.normal(1, 3, 128, 128)), 3, 32)]
    for width in (32, 64):
        skips.append(block(m.MaxPool(skips[-1], kernel_shape=[2, 2], strides=[2, 2]), width, 2 * width))
    x = skips.pop()
    for width in (64, 32):
        x = m.ConvTranspose(x, m.normal(2 * width, width, 2, 2, scale=width**-0.5), m.normal(width), strides=[2, 2])
        x = block(m.Concat(x, skips.pop(), axis=1), 2 * width, width)
    return [m.Sigmoid(m.conv(x, 32, 2, 1))]


def convnext(m: Model) -> Any:
    """Wide depthwise filters between channel-last norms and products, in four stages."""
    x, inputs = m.input("image", m.normal(1, 3, 224, 224)), 3
    for width, depth, patch in ((48, 2, 4), (96, 2, 2), (192, 4, 2), (384, 2, 2)):
        x, inputs = m.conv(x, inputs, width, patch, stride=patch, pad=0, gain=1.0), width
        for _ in range(depth):
            y = m.layer_norm(m.Transpose(m.conv(x, width, width, 7, group=width), perm=[0, 2, 3, 1]), width)
            y = m.linear(m.Gelu(m.linear(y, width, 4 * width)), 4 * width, width)
            x = x + m.Transpose(y * m.uniform(0.1, 0.5, width), perm=[0, 3, 1, 2])
    return [m.linear(m.layer_norm(m.ReduceMean(x, [2, 3], keepdims=0), inputs), inputs, 1000)]


def gated_layers(m: Model, rows: int, bits: int, block: int, layers: int) -> Any:
    """RMS norms and gated feed-forward layers whose weights have zero points."""
    m.opsets["com.microsoft"] = 1
    width, hidden = 1536, 8960

    def project(x: Value, inputs: int, outputs: int) -> Any:
        blocks = inputs // block
        weights = m.rng.integers(0, 256, (outputs, blocks, block * bits // 8), np.uint8)
        scales = m.uniform(2, 4, outputs * blocks) * np.float32(inputs**-0.5 / 2**bits)
        zeros = m.rng.integers(0, 256, (outputs, (blocks * bits + 7) // 8), np.uint8)
        sizes = {"K": inputs, "N": outputs, "bits": bits, "block_size": block}
        return m.MatMulNBits(x, weights, scales, zeros, domain="com.microsoft", accuracy_level=accuracy, **sizes)

    # ONNX Runtime's only fast kernel for 8 bits rounds the activations.
    accuracy = 4 if bits == 8 else 1
    m.tolerance = 0.1 if bits == 8 else m.tolerance
    x = m.input("x", m.normal(rows, width))
    for _ in range(layers):
        y = x / m.Sqrt(m.ReduceMean(x * x, [1]) + 1e-6)
        gate = project(y, width, hidden)
        x = x + project(gate * m.Sigmoid(gate) * project(y, width, hidden), hidden, width)
    return [x]


def four_bit_batch(m: Model) -> Any:
    """Four sequences decode together."""
    return gated_layers(m, rows=4, bits=4, block=128, layers=4)


def eight_bit_gated(m: Model) -> Any:
    return gated_layers(m, rows=1, bits=8, block=64, layers=3)


OTHERS: dict[str, list[Callable[[Model], Any]]] = {
    "control": [adaptive_ode, beam_search],
    "small": [gru_denoiser, gesture_tcn],
    "fused": [edge_map, mixture_step],
    "dense": [unet, convnext],
    "packed": [four_bit_batch, eight_bit_gated],
}
