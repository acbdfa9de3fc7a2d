"""Times decoding and prompts at 4 bits in Clew, ONNX Runtime and llama.cpp. `make bench-chat` runs it."""

import re
import time
from collections.abc import Collection
from pathlib import Path

import onnxruntime

import machine
import numpy as np
from machine import output_of
from page import paragraph, table
from programs import BUILD
from report import Report, Results

HERE = Path(__file__).resolve().parent
PEER = BUILD / "chat-peers/bin/python"
CHAT = BUILD / "examples/chat"
TOKENS = 128
THREADS = ["1", "2"]


def time_clew(file: Path, threads: int) -> dict[str, float]:
    report = output_of(CHAT, "--bits", 4, "--time", file, "--max-tokens", TOKENS, "--threads", threads)
    speeds = {way: float(speed) for way, speed in re.findall(r"(\w+): ([\d.]+)", report)}
    return {
        "Clew, as a stream": speeds["stream"],
        "Clew, from a file": speeds["file"],
        "Clew's prompt": speeds["prompt"],
    }


def time_onnxruntime(file: Path, prompt: list[int], threads: int) -> float:
    """As `chat --time` does it: the best of three long calls, less the best of three that only read the prompt."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options)

    def seconds(count: int) -> float:
        start = time.perf_counter()
        session.run(None, {"prompt": np.array(prompt), "max_tokens": np.array(count), "end_token": np.array(-1)})
        return time.perf_counter() - start

    return TOKENS / (min(seconds(1 + TOKENS) for _ in range(3)) - min(seconds(1) for _ in range(3)))


def time_llama_cpp(prompt: list[int], threads: int) -> dict[str, float]:
    script, file = HERE / "time_llama_cpp.py", BUILD / "chat-4.gguf"
    decoding, reading = map(float, output_of(PEER, script, file, threads, TOKENS, *prompt).split())
    return {"llama.cpp": decoding, "llama.cpp's prompt": reading}


def measure(only: Collection[str], _seconds: float) -> Results:
    onnx_file = BUILD / "chat-4.onnx"
    output_of(CHAT, "--bits", 4, "--save", onnx_file)
    prompt = [*map(int, output_of(CHAT, "--ids", "--max-tokens", 0).split())]
    speeds = {
        threads: time_clew(onnx_file, threads)
        | {"ORT": time_onnxruntime(onnx_file, prompt, threads)}
        | time_llama_cpp(prompt, threads)
        for threads in map(int, only or THREADS)
    }
    version = output_of(PEER, "-c", "import llama_cpp; print(llama_cpp.__version__)").strip()
    return {
        "setting": f"ORT {machine.ort_version()} and llama-cpp-python {version}, on {machine.processor()}",
        "speeds": speeds,
    }


def describe(results: Results) -> str:
    speeds = results["speeds"]
    columns = sorted(next(iter(speeds.values())), key=lambda column: "prompt" in column)
    lines = [[str(threads), *(f"{row[column]:,.0f}" for column in columns)] for threads, row in speeds.items()]
    figures = table(["Threads"], columns, lines)
    return "\n\n".join([paragraph(f"Tokens a second over {TOKENS} tokens, with {results['setting']}."), figures])


if __name__ == "__main__":
    Report("chat", THREADS, measure, describe).main(__doc__)
