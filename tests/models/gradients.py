"""Gradients of published models, made by `clew grad`, as test-case folders with PyTorch's results as the right ones."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
from huggingface_hub import hf_hub_download

import numpy as np
from case_writer import write_data_set
from programs import ROOT, clew, run

#: A share of each result's largest magnitude.
TOLERANCE = 1e-4

Feeds = dict[str, Any]


@dataclass
class Gradient:
    model: Path
    #: For each input or weight that is differentiated, its name in torch_gradients.py.
    varied: dict[str, str]
    #: The inputs of each data set, and last the output's seed. The first is the one that is timed.
    feeds: list[Feeds]
    #: What torch_gradients.py needs to build the network.
    network: list[str]


def minilm(rng: np.random.Generator) -> Gradient:
    model = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    inputs = {node.name: node.input for node in onnx.load(model).graph.node}
    varied = {name: name for name in ("embeddings.word_embeddings.weight", "encoder.layer.2.output.LayerNorm.weight")}
    for layer in "0.attention.self.query", "1.attention.self.value", "3.intermediate.dense", "5.output.dense":
        varied[inputs[f"/encoder/layer.{layer.replace('.', '/')}/MatMul"][1]] = f"encoder.layer.{layer}.weight"

    def feeds(batch: int, length: int) -> Feeds:
        # Each later sentence is shorter, and padded. There are few words, so that some repeat.
        mask = np.int64(np.arange(length) < length // np.arange(1, batch + 1)[:, None])
        return {
            "input_ids": rng.integers(2000, 2100, (batch, length)) * mask,
            "attention_mask": mask,
            "token_type_ids": rng.integers(0, 2, (batch, length)),
            "adj_last_hidden_state": rng.standard_normal((batch, length, 384), np.float32),
        }

    weights = hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors")
    return Gradient(model, varied, [feeds(1, 128), feeds(3, 17)], ["minilm", weights])


def resnet(by_weights: bool, rng: np.random.Generator) -> Gradient:
    model = ROOT / "build/models/pipeline/resnet18.onnx"
    layers = [node for node in onnx.load(model).graph.node if node.op_type in ("Conv", "Gemm")]
    weights = {name: str(i) for i, name in enumerate(name for layer in layers for name in layer.input[1:])}
    shapes = {"images": (1, 3, 224, 224), "adj_logits": (1, 1000)}
    feeds = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    return Gradient(model, weights if by_weights else {"images": "images"}, [feeds], ["resnet"])


GRADIENTS: dict[str, Callable[[np.random.Generator], Gradient]] = {
    "minilm": minilm,
    "resnet-image": partial(resnet, False),
    "resnet-weights": partial(resnet, True),
}


def natively(path: Path, feeds: Feeds) -> Feeds:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name, array in feeds.items():
            np.save(folder / f"{name}.npy", array)
        inputs = (f"{name}={folder / name}.npy" for name in feeds)
        clew("run", path, *inputs, "--no-fallback", "--out", folder / "results")
        names = [output.name for output in onnx.load(path).graph.output]
        return {name: np.load(folder / "results" / f"{name}.npy") for name in names}


def differentiate(gradient: Gradient, model: Path, path: Path) -> Path:
    output = [*gradient.feeds[0]][-1].removeprefix("adj_")
    clew("grad", model, "--of", output, "--wrt", *gradient.varied, "-o", path)
    return path


def with_activations(gradient: Gradient, folder: Path) -> Path:
    """The gradient of the model with the result of each Relu as a further output."""
    model = onnx.load(gradient.model)
    for i, source in enumerate([node.output[0] for node in model.graph.node if node.op_type == "Relu"]):
        model.graph.node.append(onnx.helper.make_node("Identity", [source], [f"relu_{i}"]))
        model.graph.output.append(onnx.helper.make_tensor_value_info(f"relu_{i}", onnx.TensorProto.FLOAT, [None] * 4))
    onnx.save(model, folder / "activations.onnx")
    return differentiate(gradient, folder / "activations.onnx", folder / "activations.onnx")


def in_pytorch(gradient: Gradient, feeds: Feeds, results: Feeds, folder: Path) -> Feeds:
    """The output, and then each gradient. Of `results` it reads the activations, to settle ties in the same way."""
    given, saved = folder / "feeds.npz", folder / "pytorch.npz"
    activations = {name: each for name, each in results.items() if name.startswith("relu_")}
    np.savez(given, allow_pickle=False, varied=[*gradient.varied.values()], **feeds, **activations)
    script = Path(__file__).with_name("torch_gradients.py")
    run(ROOT / "build/exporter/bin/python", script, given, saved, *gradient.network)
    names = [next(iter(results)), *(f"adj_{name}" for name in gradient.varied)]
    return dict(zip(names, np.load(saved).values(), strict=True))


def write_cases(name: str, folder: Path) -> list[Path]:
    """The function's case and the gradient's. A case has one tolerance, so the tests compare more closely."""
    gradient = GRADIENTS[name](np.random.default_rng(0))
    function, derivative = cases = [folder / "function", folder / "gradient"]
    for case in cases:
        case.mkdir(parents=True, exist_ok=True)
    (function / "model.onnx").unlink(missing_ok=True)
    (function / "model.onnx").symlink_to(gradient.model)
    differentiate(gradient, gradient.model, derivative / "model.onnx")
    feeds = gradient.feeds[0]
    results = natively(with_activations(gradient, folder), feeds)
    inputs, outputs = [*feeds.values()], [*in_pytorch(gradient, feeds, results, folder).values()]
    for case, given, expected in (function, inputs[:-1], outputs[:1]), (derivative, inputs, outputs):
        write_data_set(case, 0, given, expected)
        largest = max(float(np.abs(each).max()) for each in expected)
        (case / "data.json").write_text(json.dumps({"rtol": 0, "atol": TOLERANCE * largest}))
    return cases
