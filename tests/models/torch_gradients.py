"""Saves a network's output and gradients, which PyTorch computes in double from the publisher's own weights.

It runs in the environment of examples/pipeline/exporter.yml, as `torch_gradients.py FEEDS.npz OUT.npz NETWORK [FILE]`.
"""

import sys
from typing import Any

import timm
import torch
from safetensors.torch import load_file

import numpy as np

functional = torch.nn.functional
Tensors = dict[str, Any]
#: How near a kink a value must be for rounding to put it on either side.
ROUNDING = 1e-4


def minilm(feeds: Tensors, file: str) -> tuple[Any, Tensors]:
    """BERT with 6 layers and 12 heads. Its matrices are transposed, as they are in the export."""
    weights = {
        name: (each.T if name.startswith("encoder") and each.dim() == 2 else each).double().requires_grad_()
        for name, each in load_file(file).items()
    }

    def dense(x: Any, name: str) -> Any:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def norm(x: Any, name: str) -> Any:
        scale, shift = weights[f"{name}.LayerNorm.weight"], weights[f"{name}.LayerNorm.bias"]
        return functional.layer_norm(x, scale.shape, scale, shift, 1e-12)

    ids, mask = feeds["input_ids"], feeds["attention_mask"].bool()[:, None, None]
    places = {"word": ids, "token_type": feeds["token_type_ids"], "position": torch.arange(ids.shape[1])}
    x = norm(sum(weights[f"embeddings.{kind}_embeddings.weight"][rows] for kind, rows in places.items()), "embeddings")
    for layer in (f"encoder.layer.{i}" for i in range(6)):
        projections = (dense(x, f"{layer}.attention.self.{role}") for role in ("query", "key", "value"))
        heads = (each.unflatten(2, (12, -1)).transpose(1, 2) for each in projections)
        attended = functional.scaled_dot_product_attention(*heads, mask).transpose(1, 2).flatten(2)
        x = norm(x + dense(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        widened = functional.gelu(dense(x, f"{layer}.intermediate.dense"))
        x = norm(x + dense(widened, f"{layer}.output.dense"), f"{layer}.output")
    return x, weights


def take_the_same_sides(network: Any, activations: list[Any]) -> None:
    """Of millions of values, a few lie within rounding of a Relu's kink or of a tie in MaxPool, where a gradient jumps.

    There the network follows `activations`, the results of each Relu of the model that is tested.
    """
    remaining = iter(activations)

    def choose(module: Any, inputs: Any, own: Any) -> Any:
        if isinstance(module, torch.nn.ReLU):
            chosen = inputs[0] * (next(remaining) > 0)
        else:
            _, places = functional.max_pool2d(activations[0], 3, 2, 1, return_indices=True)
            chosen = inputs[0].flatten(2).gather(2, places.flatten(2)).view_as(own)
        assert (chosen - own).abs().max() < ROUNDING
        return chosen

    for module in network.modules():
        if isinstance(module, torch.nn.ReLU | torch.nn.MaxPool2d):
            module.inplace = False
            module.register_forward_hook(choose)


def resnet(feeds: Tensors) -> tuple[Any, Tensors]:
    """Each norm is folded into its convolution, as it is in the export. The weights are numbered in order."""
    network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    convolutions = [name for name, each in network.named_modules() if isinstance(each, torch.nn.Conv2d)]
    norms = [name for name, each in network.named_modules() if isinstance(each, torch.nn.BatchNorm2d)]
    network = torch.ao.quantization.fuse_modules(network, [*map(list, zip(convolutions, norms, strict=True))]).double()
    take_the_same_sides(network.requires_grad_(), [each for name, each in feeds.items() if name.startswith("relu_")])
    images = feeds["images"].double().requires_grad_()
    return network(images), {"images": images} | {str(i): each for i, each in enumerate(network.parameters())}


if __name__ == "__main__":
    given, results, name, *files = sys.argv[1:]
    arrays = dict(np.load(given))
    varied = arrays.pop("varied")
    feeds = {name: torch.from_numpy(array) for name, array in arrays.items()}
    output, tensors = minilm(feeds, *files) if name == "minilm" else resnet(feeds)
    (seed,) = (each.double() for name, each in feeds.items() if name.startswith("adj_"))
    slopes = torch.autograd.grad(output, [tensors[name] for name in varied], seed)
    np.savez(results, *(each.detach().float().contiguous().numpy() for each in (output, *slopes)))
