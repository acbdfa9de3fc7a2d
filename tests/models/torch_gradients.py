"""Saves a network's output and gradients, which PyTorch computes in double from the publisher's own weights.

It runs in the environment of examples/pipeline/exporter.yml, as `torch_gradients.py FEEDS.npz OUT.npz NETWORK [FILE]`.
"""

import sys
from typing import Any

import numpy as np
import timm
import torch
from safetensors.torch import load_file

functional = torch.nn.functional
Tensors = dict[str, Any]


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


def resnet(feeds: Tensors) -> tuple[Any, Tensors]:
    """Each norm is folded into its convolution, as it is in the export. The weights are numbered in order."""
    network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    convolutions = [name for name, each in network.named_modules() if isinstance(each, torch.nn.Conv2d)]
    norms = [name for name, each in network.named_modules() if isinstance(each, torch.nn.BatchNorm2d)]
    network = torch.ao.quantization.fuse_modules(network, [*map(list, zip(convolutions, norms, strict=True))]).double()
    images = feeds["images"].double().requires_grad_()
    return network(images), {"images": images} | {str(i): each for i, each in enumerate(network.parameters())}


if __name__ == "__main__":
    given, results, name, *files = sys.argv[1:]
    arrays = dict(np.load(given))
    varied = arrays.pop("varied")
    feeds = {name: torch.from_numpy(array) for name, array in arrays.items()}
    output, tensors = minilm(feeds, *files) if name == "minilm" else resnet(feeds)
    slopes = torch.autograd.grad(output, [tensors[name] for name in varied], [*feeds.values()][-1].double())
    np.savez(results, *(each.detach().float().contiguous().numpy() for each in (output, *slopes)))
