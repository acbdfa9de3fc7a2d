"""Packages that run ONNX models, as their users call them. Only the provider or the session's class changes.

`real_clients.py CLIENT WAY` prints a result and its time as JSON. A process has one way, as packages keep the class.
"""

import json
import os
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from programs import BUILD, ROOT

WAYS = ("ort", "plugin", "session")
Task = Callable[[], Any]


def exported(name: str, export: Callable[[], Any]) -> str:
    folder = BUILD / "models/clients" / name
    if not folder.exists():
        export().save_pretrained(f"{folder}.part")
        Path(f"{folder}.part").rename(folder)
    return str(folder)


def embeddings(provider: str) -> Task:
    """sentence-transformers: all-MiniLM-L6-v2 embeds 128 lines of text"""
    from sentence_transformers import SentenceTransformer

    folder = exported("minilm", lambda: SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", backend="onnx"))
    model = SentenceTransformer(folder, backend="onnx", model_kwargs={"provider": provider})
    lines = [line.strip() for line in (ROOT / "LICENSE").read_text().splitlines() if line.strip()][:128]
    return lambda: model.encode(lines)


def generation(provider: str) -> Task:
    """Optimum: SmolLM2-135M generates 32 tokens"""
    from optimum.onnxruntime import ORTModelForCausalLM
    from transformers import AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = exported("smollm2", lambda: ORTModelForCausalLM.from_pretrained(name, export=True))
    model = ORTModelForCausalLM.from_pretrained(folder, provider=provider)
    prompt = AutoTokenizer.from_pretrained(name)("The way out of a maze is", return_tensors="pt")
    return lambda: model.generate(**prompt, do_sample=False, min_new_tokens=32, max_new_tokens=32)


def fix_provider(provider: str) -> None:
    """For a package that names the CPU provider itself."""
    import onnxruntime

    session = onnxruntime.InferenceSession
    onnxruntime.InferenceSession = lambda *given, **named: session(*given, **named | {"providers": [provider]})


def voice(provider: str) -> Task:
    """silero-vad: scores 20 s of sound"""
    import torch
    from silero_vad import load_silero_vad

    fix_provider(provider)
    model = load_silero_vad(onnx=True)
    # A buzz whose pitch and loudness move as a voice's do.
    time = torch.arange(20 * 16000) / 16000
    phase = 2 * torch.pi * (140 * time + 10 * torch.sin(3 * time))
    sound = sum(torch.sin(k * phase) / k for k in range(1, 20)) * torch.sin(11 * time).relu() / 4
    return lambda: model.audio_forward(sound, 16000)


def file_types(provider: str) -> Task:
    """magika: identifies 20 files"""
    from magika import Magika

    fix_provider(provider)
    magika = Magika()
    contents = [path.read_bytes() for path in sorted((ROOT / "src/native/runtime").iterdir())[:20]]
    return lambda: [magika.identify_bytes(each).score for each in contents]


CLIENTS = {client.__name__: client for client in (embeddings, generation, voice, file_types)}


def outcome(client: str, way: str) -> dict[str, Any]:
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "PYTHONPATH": str(ROOT / "tests")}
    found: dict[str, Any] = json.loads(
        subprocess.check_output([sys.executable, __file__, client, way], env=environment).splitlines()[-1]
    )
    return found


def main(client: str, way: str) -> None:
    import onnxruntime

    import clew

    if way == "plugin":
        onnxruntime.register_execution_provider_library(clew.get_ep_name(), clew.get_library_path())
    if way == "session":
        onnxruntime.InferenceSession = clew.InferenceSession
    task = CLIENTS[client](clew.get_ep_name() if way == "plugin" else "CPUExecutionProvider")
    result = np.asarray(task()).tolist()
    print(json.dumps({"result": result, "seconds": float(np.median(timeit.repeat(task, number=1, repeat=7)))}))


if __name__ == "__main__":
    main(*sys.argv[1:])
