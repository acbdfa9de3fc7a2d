"""Saves a photograph's pixels, and the probabilities that timm's own preprocessing and network give for it.

It runs in the environment of examples/pipeline/exporter.yml, as `timm_reference.py PHOTOGRAPH OUT.npz`.
"""

import sys

import timm
import torch
from PIL import Image

import numpy as np

network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
photograph = Image.open(sys.argv[1])
images = {"wide": photograph, "tall": photograph.crop((0, 0, 301, 427)), "small": photograph.resize((160, 107))}
arrays = {name: np.array(image) for name, image in images.items()}
resize, crop, _, normalise = transform.transforms
for name in images:
    # On floats, as in the pipeline. Pillow would round to bytes after each pass of the same filter.
    planes = torch.from_numpy(arrays[name]).permute(2, 0, 1) / 255
    scores = network(normalise(crop(resize(planes)).clamp(0, 1))[None])
    arrays[f"{name}_probabilities"] = scores[0].softmax(0).detach().numpy()
np.savez(sys.argv[2], allow_pickle=False, **arrays)
