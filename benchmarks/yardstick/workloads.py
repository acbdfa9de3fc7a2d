"""The speed yardstick: 21 models in five classes. Weights are random; the graphs have the shapes of real ones."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

import numpy as np
from builder import END, F32, I64, U8, Model, Value

# control: If, Loop and Scan around small tensors.


def carve(rng: np.random.Generator, rows: int, columns: int) -> NDArray[np.uint8]:
    """A maze without cycles whose bottom-left cell opens to the east only."""
    grid = np.full((rows, columns), ord("#"), np.uint8)
    grid[-2, 1:4] = ord(" ")
    trail = [(rows - 2, 3)]
    while trail:
        r, c = trail[-1]
        closed = [
            (y, x)
            for y, x in ((r - 2, c), (r + 2, c), (r, c - 2), (r, c + 2))
            if 0 < y < rows and 0 < x < columns and grid[y, x] == ord("#")
        ]
        if closed:
            y, x = closed[rng.integers(len(closed))]
            grid[y, x] = grid[(r + y) // 2, (c + x) // 2] = ord(" ")
            trail.append((y, x))
        else:
            trail.pop()
    return grid


def maze(m: Model) -> Any:
    """Follows the right-hand wall until home again, appending each step to a log."""
    walls, home = m.input("maze", carve(m.rng, 21, 47)), m.input("home", np.array([19, 1]))
    east, north, west, south = (m.value([ord(c)]) for c in ">^<v")

    def by_heading(
        heading: Value,
        on_east: Callable[[], Value],
        on_north: Callable[[], Value],
        on_west: Callable[[], Value],
        on_south: Callable[[], Value],
    ) -> Any:
        return m.branch(
            m.Equal(heading, east),
            on_east,
            lambda: m.branch(
                m.Equal(heading, north), on_north, lambda: m.branch(m.Equal(heading, west), on_west, on_south)
            ),
        )

    def left(heading: Value) -> Any:
        return by_heading(heading, lambda: north, lambda: west, lambda: south, lambda: east)

    def ahead(at: Value, heading: Value) -> Any:
        return by_heading(heading, lambda: at + [0, 1], lambda: at + [-1, 0], lambda: at + [0, -1], lambda: at + [1, 0])

    def blocked(at: Value, heading: Value) -> Any:
        cell = ahead(at, heading)
        wall = m.Equal(m.Cast(m.Slice(walls, cell, cell + [1, 1]), to=I64), ord("#"))
        return m.Reshape(wall, np.array([], np.int64))

    def step(_: Value, log: Value) -> Any:
        heading = m.Slice(log, [-1], [END])
        at = ahead(m.Slice(log, [-3], [-1]), heading)
        heading = m.loop(3, True, [heading], lambda _, h: [True, left(h)])

        def turn(_: Value, h: Value) -> Any:
            h = left(h)
            return [blocked(at, h), h]

        heading = m.loop(1000, blocked(at, heading), [heading], turn)
        return [m.Not(m.ReduceMin(m.Equal(at, home), keepdims=0)), m.Concat(log, at, heading, axis=0)]

    log = m.loop(1000, True, [m.Concat(home, east, axis=0)], step)
    return [m.Cast(m.Slice(log, [2], [END], [0], [3]), to=U8)]


def kalman(m: Model) -> Any:
    """A four-state filter with one measurement a step, over 1,000 steps."""
    readings = m.input("readings", np.cumsum(m.normal(1000, 1, 1), axis=0), ["steps", 1, 1])
    eye = np.eye(4, dtype=np.float32)
    f, h = 0.95 * eye + 0.1 * np.eye(4, k=1, dtype=np.float32), eye[:1]

    def step(x: Value, p: Value, z: Value) -> Any:
        x, p = f @ x, f @ p @ f.T + 0.01 * eye
        gain = p @ h.T / (h @ p @ h.T + 0.5)
        x = x + gain * (z - h @ x)
        return [x, (eye - gain @ h) @ p, x]

    return m.scan([np.zeros((4, 1), np.float32), eye], [readings], step)[2:]


def viterbi(m: Model) -> Any:
    """The best path through 16 states over 512 frames: a forward scan, then a walk back."""
    frames = m.input("frames", m.normal(512, 16), ["frames", 16])
    transitions = m.normal(16, 16)

    def forward(score: Value, frame: Value) -> Any:
        paths = m.Unsqueeze(score, [1]) + transitions
        return [m.ReduceMax(paths, [0], keepdims=0) + frame, m.ArgMax(paths, axis=0, keepdims=0)]

    score, choices = m.scan([np.zeros(16, np.float32)], [frames], forward)
    return m.scan(
        [m.ArgMax(score, axis=0, keepdims=0)],
        [choices],
        lambda state, choice: [m.Gather(choice, state), state],
        scan_input_directions=[1],
        scan_output_directions=[1],
    )[1:]


def conjugate_gradient(m: Model) -> Any:
    """Solves a 64 x 64 system, stopping when the residual is small."""
    root = m.normal(64, 64)
    a = m.input("a", root @ root.T / 64 + 0.2 * np.eye(64, dtype=np.float32))
    b = m.input("b", m.normal(64))

    def step(_: Value, x: Value, r: Value, p: Value, norm: Value) -> Any:
        ap = a @ p
        alpha = norm / (p @ ap)
        r = r - alpha * ap
        next_norm = r @ r
        return [m.Greater(next_norm, 1e-10), x + alpha * p, r, r + next_norm / norm * p, next_norm]

    return m.loop(200, True, [np.zeros(64, np.float32), b, b, b @ b], step)[:1]


def greedy_decode(m: Model) -> Any:
    """64 tokens from a two-layer, 64-wide transformer whose key and value caches grow by Concat."""
    width, heads, vocabulary = 64, 4, 256
    token = m.input("token", np.array([7]))
    embedding, positions = m.normal(vocabulary, width), m.normal(64, width)

    def step(i: Value, token: Value, *caches: Value) -> Any:
        x, grown = m.Gather(embedding, token) + m.Gather(positions, i), []
        for keys, values in zip(caches[::2], caches[1::2], strict=True):
            qkv = m.Split(m.linear(m.layer_norm(x, width), width, 3 * width), axis=1, num_outputs=3, outputs=3)
            q, k, v = (m.Reshape(t, [heads, 1, -1]) for t in qkv)
            keys, values = m.Concat(keys, k, axis=1), m.Concat(values, v, axis=1)
            attended = m.Softmax(q @ m.Transpose(keys, perm=[0, 2, 1]) * 0.25) @ values
            x = x + m.linear(m.Reshape(attended, [1, width]), width, width)
            x = x + m.linear(m.Gelu(m.linear(m.layer_norm(x, width), width, 4 * width)), 4 * width, width)
            grown += [keys, values]
        token = m.ArgMax(m.linear(m.layer_norm(x, width), width, vocabulary), axis=1, keepdims=0)
        return [True, token, *grown, token]

    empty = np.zeros((heads, 0, width // heads), np.float32)
    return m.loop(64, True, [token] + [empty] * 4, step)[-1:]


# small: one call of a small model, where latency is everything.


def policy_mlp(m: Model) -> Any:
    x = m.Clip((m.input("observation", m.normal(1, 32)) - m.normal(32)) / m.uniform(0.5, 2, 32), -5.0, 5.0)
    x = m.Tanh(m.linear(m.Tanh(m.linear(x, 32, 64)), 64, 64))
    return [m.Softmax(m.linear(x, 64, 8))]


def lstm_block(m: Model) -> Any:
    """A 32-sample audio block through a 16-unit LSTM that hands its state back."""
    audio = m.input("audio", m.normal(32, 1, 1))
    h, c = m.input("h", m.normal(1, 1, 16, scale=0.1)), m.input("c", m.normal(1, 1, 16, scale=0.1))
    y, h, c = m.LSTM(
        audio,
        m.normal(1, 64, 1),
        m.normal(1, 64, 16, scale=0.25),
        m.normal(1, 128, scale=0.1),
        None,
        h,
        c,
        hidden_size=16,
        outputs=3,
    )
    return [m.linear(m.Reshape(y, [32, 16]), 16, 1) + m.Reshape(audio, [32, 1]), h, c]


def lenet(m: Model) -> Any:
    x = m.Cast(m.input("image", m.rng.integers(0, 256, (1, 1, 28, 28), np.uint8)), to=F32) / 255.0
    x = m.MaxPool(m.Relu(m.conv(x, 1, 6, 5)), kernel_shape=[2, 2], strides=[2, 2])
    x = m.MaxPool(m.Relu(m.conv(x, 6, 16, 5, pad=0)), kernel_shape=[2, 2], strides=[2, 2])
    x = m.Relu(m.linear(m.Relu(m.linear(m.Flatten(x), 400, 120)), 120, 84))
    return [m.Softmax(m.linear(x, 84, 10))]


def tabular(m: Model) -> Any:
    """Feature engineering and a logistic model for one row, column by column."""
    numbers = m.normal(1, 12)
    numbers[0, 3] = np.nan
    columns = m.Split(m.input("numbers", numbers, ["rows", 12]), axis=1, num_outputs=12, outputs=12)
    features = [m.Clip((m.Where(m.IsNaN(c), 0.0, c) - m.normal(1)) / m.uniform(0.5, 2, 1), -3.0, 3.0) for c in columns]
    for i in range(4):
        category = m.input(f"category_{i}", np.array([i + 1]), ["rows"])
        features.append(m.OneHot(category, 8, [0.0, 1.0]))
    return [m.Sigmoid(m.linear(m.Concat(*features, axis=1), 44, 1))]


def forest(m: Model, trees: int = 100, depth: int = 6, features: int = 20, rows: int = 1) -> Any:
    """A boosted-tree regressor in ai.onnx.ml."""
    m.opsets["ai.onnx.ml"] = 3
    inner, nodes = 2**depth - 1, 2 ** (depth + 1) - 1
    ids, tree = np.tile(np.arange(nodes), trees), np.repeat(np.arange(trees), nodes)
    leaf = ids >= inner
    return [
        m.TreeEnsembleRegressor(
            m.input("rows", m.normal(rows, features), ["rows", features]),
            domain="ai.onnx.ml",
            n_targets=1,
            nodes_treeids=tree,
            nodes_nodeids=ids,
            nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
            nodes_featureids=m.rng.integers(0, features, ids.size),
            nodes_values=m.normal(ids.size).tolist(),
            nodes_truenodeids=np.where(leaf, 0, 2 * ids + 1),
            nodes_falsenodeids=np.where(leaf, 0, 2 * ids + 2),
            target_treeids=tree[leaf],
            target_nodeids=ids[leaf],
            target_ids=0 * ids[leaf],
            target_weights=m.normal(leaf.sum()).tolist(),
        )
    ]


# fused: large tensors through many cheap operators, where memory traffic is the cost.


def image_preprocess(m: Model) -> Any:
    image = m.input("image", m.rng.integers(0, 256, (720, 1280, 3), np.uint8), ["height", "width", 3])
    x = m.Unsqueeze(m.Transpose(m.Cast(m.Gather(image, [2, 1, 0], axis=2), to=F32), perm=[2, 0, 1]), [0])
    x = m.Resize(x, None, None, [1, 3, 360, 640], mode="linear") / 255.0
    x = (x - m.uniform(0.4, 0.5, 3, 1, 1)) / m.uniform(0.2, 0.3, 3, 1, 1)
    return [m.Pad(x, [0, 0, 140, 0, 0, 0, 140, 0])]


def black_scholes(m: Model) -> Any:
    spot, strike, years = (
        m.input(name, m.uniform(low, high, 1_000_000), ["options"])
        for name, low, high in (("spot", 50, 150), ("strike", 50, 150), ("years", 0.1, 3))
    )
    spread = 0.3 * m.Sqrt(years)
    d1 = (m.Log(spot / strike) + 0.065 * years) / spread
    discounted = strike * m.Exp(-0.02 * years)
    call = spot * (0.5 + 0.5 * m.Erf(d1 * 0.5**0.5)) - discounted * (0.5 + 0.5 * m.Erf((d1 - spread) * 0.5**0.5))
    return [call, call - spot + discounted]


def detection_postprocess(m: Model) -> Any:
    predictions = m.normal(1, 84, 8400)
    predictions[:, 4:] -= 4
    raw = m.Transpose(m.input("raw", predictions), perm=[0, 2, 1])
    offsets, sizes, logits = m.Split(raw, [2, 2, 80], axis=2, outputs=3)
    boxes = m.Concat((m.Sigmoid(offsets) + m.uniform(0, 80, 8400, 2)) * 8.0, m.Exp(sizes * 0.5) * 60.0, axis=2)
    scores = m.Sigmoid(logits)
    best = m.ReduceMax(scores, [2], keepdims=0)
    kept = m.NonMaxSuppression(boxes, m.Unsqueeze(best, [1]), [100], [0.45], [0.4], center_point_box=1)
    kept = m.Gather(kept, 2, axis=1)
    return [m.Gather(t, kept, axis=1) for t in (boxes, best, m.ArgMax(scores, axis=2, keepdims=0))]


def heat_stencil(m: Model) -> Any:
    def step(_: Value, u: Value) -> Any:
        padded = m.Pad(u, [1, 1, 1, 1], mode="edge")
        up, down, left, right = (
            m.Slice(padded, [r, c], [r + 1024, c + 1024]) for r, c in ((0, 1), (2, 1), (1, 0), (1, 2))
        )
        return [True, u + 0.2 * (up + down + left + right - 4.0 * u)]

    return [m.loop(10, True, [m.input("field", m.uniform(0, 1, 1024, 1024))], step)]


def n_body(m: Model) -> Any:
    at, mass = (
        m.input("positions", m.normal(1024, 3), ["bodies", 3]),
        m.input("masses", m.uniform(1, 2, 1024), ["bodies"]),
    )
    offset = m.Unsqueeze(at, [0]) - m.Unsqueeze(at, [1])
    squared = m.ReduceSum(offset * offset, [2]) + 0.01
    return [m.ReduceSum(offset * (m.Unsqueeze(mass, [1]) / (squared * m.Sqrt(squared))), [1], keepdims=0)]


def rotary_norm(m: Model) -> Any:
    """Residual, RMS norm and rotary embedding, spelt out as exporters write them."""
    x = m.input("x", m.normal(1024, 1024), ["tokens", 1024]) + m.input(
        "residual", m.normal(1024, 1024), ["tokens", 1024]
    )
    angle = m.input("angles", m.uniform(0, 6, 1024, 1, 64), ["tokens", 1, 64])
    x = x / m.Sqrt(m.ReduceMean(m.Pow(x, 2.0), [1]) + 1e-6) * m.uniform(0.8, 1.2, 1024)
    x = m.Reshape(x, [0, 16, 64])
    rotated = m.Concat(m.Neg(m.Slice(x, [32], [END], [2])), m.Slice(x, [0], [32], [2]), axis=2)
    return [x * m.Cos(angle) + rotated * m.Sin(angle)]


# dense: large products and convolutions, where the multiply-add units are the limit.


def resnet18(m: Model) -> Any:
    x = m.Relu(m.conv(m.input("image", m.normal(1, 3, 224, 224)), 3, 64, 7, stride=2))
    x, inputs = m.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
    for outputs in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = outputs // inputs
        y = m.conv(m.Relu(m.conv(x, inputs, outputs, 3, stride)), outputs, outputs, 3, gain=0.5)
        x, inputs = m.Relu(y + (x if stride == 1 else m.conv(x, inputs, outputs, 1, stride))), outputs
    return [m.linear(m.Flatten(m.GlobalAveragePool(x)), 512, 1000)]


def mobilenet_v2(m: Model) -> Any:
    def relu6(x: Value) -> Any:
        return m.Clip(x, 0.0, 6.0)

    x, inputs = relu6(m.conv(m.input("image", m.normal(1, 3, 224, 224)), 3, 32, 3, stride=2)), 32
    for expand, outputs, repeats, first_stride in (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ):
        for stride in [first_stride] + [1] * (repeats - 1):
            wide = inputs * expand
            y = x if expand == 1 else relu6(m.conv(x, inputs, wide, 1))
            y = m.conv(relu6(m.conv(y, wide, wide, 3, stride, group=wide)), wide, outputs, 1, gain=1.0)
            x, inputs = (x + y if stride == 1 and inputs == outputs else y), outputs
    return [m.linear(m.Flatten(m.GlobalAveragePool(relu6(m.conv(x, 320, 1280, 1)))), 1280, 1000)]


def text_encoder(m: Model) -> Any:
    """Six layers, 384 wide, 12 heads, on 128 tokens; the token count is a run-time dimension."""
    x = m.Gather(m.normal(4096, 384), m.input("tokens", m.rng.integers(0, 4096, (1, 128)), [1, "tokens"]))
    for _ in range(6):
        q, k, v = (
            m.Transpose(m.Reshape(m.linear(x, 384, 384), [0, 0, 12, 32]), perm=order)
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        attended = m.Transpose(m.Softmax(q @ k / 32**0.5) @ v, perm=[0, 2, 1, 3])
        x = m.layer_norm(x + m.linear(m.Reshape(attended, [0, 0, 384]), 384, 384), 384)
        x = m.layer_norm(x + m.linear(m.Gelu(m.linear(x, 384, 1536)), 1536, 384), 384)
    return [m.ReduceMean(x, [1], keepdims=0)]


# packed: one token through 4-bit weights that do not fit in cache, where memory bandwidth is the limit.


def four_bit_layers(
    m: Model, accuracy_level: int, width: int = 2048, hidden: int = 8192, layers: int = 6, block: int = 32
) -> Any:
    m.opsets["com.microsoft"] = 1

    def project(x: Value, inputs: int, outputs: int) -> Any:
        low, high = m.rng.integers(1, 16, (2, outputs, inputs // block, block // 2), np.uint8)
        scales = m.uniform(0.1, 0.3, outputs * inputs // block) * np.float32(inputs**-0.5)
        return m.MatMulNBits(
            x,
            low | high << 4,
            scales,
            domain="com.microsoft",
            K=inputs,
            N=outputs,
            bits=4,
            block_size=block,
            accuracy_level=accuracy_level,
        )

    x = m.input("x", m.normal(1, width))
    for _ in range(layers):
        x = x + project(m.Gelu(project(x, width, hidden)), hidden, width)
    return [x]


def four_bit_float(m: Model) -> Any:
    return four_bit_layers(m, accuracy_level=1)


def four_bit_int8(m: Model) -> Any:
    """The model allows its activations to be rounded to 8 bits."""
    m.tolerance = 0.1
    return four_bit_layers(m, accuracy_level=4)


CLASSES: dict[str, list[Callable[[Model], Any]]] = {
    "control": [maze, kalman, viterbi, conjugate_gradient, greedy_decode],
    "small": [policy_mlp, lstm_block, lenet, tabular, forest],
    "fused": [image_preprocess, black_scholes, detection_postprocess, heat_stencil, n_body, rotary_norm],
    "dense": [resnet18, mobilenet_v2, text_encoder],
    "packed": [four_bit_float, four_bit_int8],
}
