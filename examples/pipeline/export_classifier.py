"""Exports timm's ResNet-18 as ONNX, with its classes' names as metadata. It runs in exporter.yml's environment."""

import argparse
import io
from pathlib import Path

import onnx
import timm
import torch

REPOSITORY = "hf-hub:timm/resnet18.a1_in1k"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="the file to write")
    path = parser.parse_args().path

    network, exported = timm.create_model(REPOSITORY, pretrained=True).eval(), io.BytesIO()
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(network, example, exported, input_names=["images"], output_names=["logits"], dynamo=False)
    model = onnx.load_from_string(exported.getvalue())
    labels = timm.data.ImageNetInfo().label_descriptions()
    onnx.helper.set_model_props(model, {"labels": "\n".join(labels)})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


if __name__ == "__main__":
    main()
