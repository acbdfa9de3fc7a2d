"""Text, photographs and sound to run the models on."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import hf_hub_download

import numpy as np
from case_files import Array

TEXT = (
    "The harbour was quiet when the first boats came in, and the gulls had not yet found them. An old man counted the "
    "crates twice, wrote a number in chalk on the wall, and went for his breakfast. By noon the fish had gone to three "
    "cities, the rain had washed the number away, and nobody could agree on what it had been. It was a wonderful "
    "story, badly told, and the film that they made of it was far too long. "
) * 3


def hub(repository: str, file: str) -> Path:
    return Path(hf_hub_download(repository, file))


def token_ids(repository: str, batch: int, length: int) -> Array:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(hub(repository, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    ids = tokenizer.encode(TEXT, add_special_tokens=False).ids
    return np.array(ids[: batch * length], np.int64).reshape(batch, length)


def package_folder(name: str) -> Path:
    spec = importlib.util.find_spec(name)
    if not spec or not spec.origin:
        raise ModuleNotFoundError(f"{name} is not installed")
    return Path(spec.origin).parent


PHOTOS = ["chelsea.png", "coffee.png", "rocket.jpg", "astronaut.png", "motorcycle_left.png", "ihc.png", "gravel.png"]


def photos(names: Sequence[str], height: int, width: int, normalized: bool = True) -> Array:
    """Photographs from scikit-image's package, as NCHW."""
    from PIL import Image

    files = [package_folder("skimage") / "data" / name for name in names]
    pixels = np.stack([np.asarray(Image.open(f).convert("RGB").resize((width, height))) for f in files]) / 255
    if normalized:
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def hum(batch: int, samples: int) -> Array:
    """Something like a voice, at 16 kHz: harmonics of a wandering pitch, in bursts, over noise."""
    time = np.arange(batch * samples) / 16000
    phase = 2 * np.pi * np.cumsum(140 + 30 * np.sin(4 * time)) / 16000
    wave = sum(np.sin(k * phase) / k for k in range(1, 20)) * np.maximum(np.sin(11 * time), 0) * 0.2
    return (wave + np.random.default_rng(0).normal(0, 0.005, time.size)).reshape(batch, samples).astype(np.float32)
