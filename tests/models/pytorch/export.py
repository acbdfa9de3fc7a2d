"""Writes loop.onnx and lstm.onnx beside this file. It needs PyTorch, which the tests do not."""

from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).parent


def iterate(x: torch.Tensor, weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Loops for as long as the data asks, with a branch inside and a tensor that grows."""
    history = x.unsqueeze(0)
    while bool(x.abs().max() > 0.05):
        x = torch.tanh(x @ weight) * 0.5
        if bool(x.sum() < 0):
            x = x.flip(1)
        history = torch.cat([history, x.unsqueeze(0)])
    return x, history


def export(name: str, module: Any, axes: dict[str, dict[int, str]], *inputs: torch.Tensor) -> None:
    path = HERE / f"{name}.onnx"
    torch.onnx.export(module, inputs, path, input_names=list(axes), dynamic_axes=axes, opset_version=17, dynamo=False)


def main() -> None:
    torch.manual_seed(0)
    export("loop", torch.jit.script(iterate), {"x": {0: "batch"}, "weight": {}}, torch.ones(2, 6), torch.eye(6))
    lstm = torch.nn.LSTM(5, 8, num_layers=2, bidirectional=True, batch_first=True)
    export("lstm", lstm, {"x": {0: "batch", 1: "steps"}}, torch.ones(1, 3, 5))


if __name__ == "__main__":
    main()
