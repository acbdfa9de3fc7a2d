"""Saves a photograph's pixels, and the probabilities that timm's own preprocessing and network give for it.

It runs in the environment of examples/pipeline/exporter.yml, as `timm_reference.py PHOTOGRAPH OUT.npz`.
"""

import sys

import numpy as np
import timm
from PIL import Image

network = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
photograph = Image.open(sys.argv[1])
images = {"wide": photograph, "tall": photograph.crop((0, 0, 301, 427)), "small": photograph.resize((160, 107))}
arrays = {name: np.array(image) for name, image in images.items()}
for name, image in images.items():
    arrays[f"{name}_probabilities"] = network(transform(image)[None])[0].softmax(0).detach().numpy()
np.savez(sys.argv[2], allow_pickle=False, **arrays)
