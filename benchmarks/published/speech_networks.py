"""Whisper and openWakeWord."""

from pathlib import Path

import numpy as np
from case_files import plain_session, run, sibling, write_case
from sample_inputs import hum, package_folder, token_ids
from usual_tools import optimum_export


def whisper(case: Path) -> None:
    from transformers import WhisperFeatureExtractor

    folder = optimum_export(case, "openai/whisper-tiny", "automatic-speech-recognition-with-past")
    extract = WhisperFeatureExtractor()
    sounds = [
        {"input_features": extract(list(hum(n, 80000)), sampling_rate=16000, return_tensors="np").input_features}
        for n in (1, 2)
    ]
    write_case(sibling(case, "encoder"), folder / "encoder_model.onnx", sounds)

    firsts, steps = [], []
    for sound, length in zip(sounds, (20, 4), strict=False):
        hidden = run(folder / "encoder_model.onnx", sound)["last_hidden_state"]
        ids = token_ids("openai/whisper-tiny", len(hidden), length + 1)
        ids[:, :4] = [50258, 50259, 50359, 50363]
        first = {"input_ids": ids[:, :-1], "encoder_hidden_states": hidden, "cache_position": np.arange(length)}
        present = run(folder / "decoder_model.onnx", first)
        past = {
            name.replace("present", "past_key_values"): value for name, value in present.items() if name != "logits"
        }
        steps.append(
            {
                **first,
                **past,
                "input_ids": ids[:, -1:],
                "cache_position": np.array([length]),
                "use_cache_branch": np.array([True]),
            }
        )
        firsts.append(
            {**first, **{name: value[:, :, :0] for name, value in past.items()}, "use_cache_branch": np.array([False])}
        )
    write_case(sibling(case, "decode"), folder / "decoder_with_past_model.onnx", steps)
    # Both decoders in the branches of an If, as Transformers.js and Optimum run them.
    write_case(sibling(case, "merged"), folder / "decoder_model_merged.onnx", [steps[0], firsts[0], steps[1]])


def openwakeword(case: Path) -> None:
    """The three stages of a wake word, from version 0.4.0 of the package, on one step of 80 ms."""
    folder = package_folder("openwakeword") / "resources" / "models"
    rng = np.random.default_rng(0)
    stages = {
        "melspectrogram": ("melspectrogram.onnx", [hum(1, 1760) * 32767, hum(2, 16000) * 32767]),
        "embedding": ("embedding_model.onnx", [rng.normal(8, 2, (n, 76, 32, 1)) for n in (1, 5)]),
        "jarvis": ("hey_jarvis_v0.1.onnx", [rng.normal(0, scale, (1, 16, 96)) for scale in (10, 1)]),
    }
    for suffix, (file, inputs) in stages.items():
        name = plain_session(folder / file).get_inputs()[0].name
        write_case(sibling(case, suffix), folder / file, [{name: x.astype(np.float32)} for x in inputs])
