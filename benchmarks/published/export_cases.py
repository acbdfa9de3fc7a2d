"""Writes published models, as their usual tools export and quantize them, as test-case folders.

The sizes that an exporter leaves open stay open. It runs in environment.yml, and writes about 6 GB.
"""

import argparse
from pathlib import Path

import text_encoders
from image_networks import detr, resnet50
from language_models import smollm2, smollm2_q4
from speech_networks import openwakeword, whisper
from tabular_models import lightgbm, sklearn_pipeline

#: Each takes the folder of its case, and writes that or a few whose names start with it.
WRITERS = {
    write.__name__: write
    for write in (
        text_encoders.minilm_float,
        text_encoders.minilm_fp16,
        text_encoders.minilm_fused,
        text_encoders.minilm_quantized,
        text_encoders.minilm_q4,
        text_encoders.minilm_q4f16,
        text_encoders.minilm_bnb4,
        resnet50,
        detr,
        smollm2,
        smollm2_q4,
        whisper,
        openwakeword,
        lightgbm,
        sklearn_pipeline,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="exports that several cases share are kept in its .exports")
    parser.add_argument("--only", nargs="+", choices=WRITERS, default=WRITERS)
    arguments = parser.parse_args()
    for name in arguments.only:
        print(name, flush=True)
        WRITERS[name](arguments.out / name)


if __name__ == "__main__":
    main()
