"""Times decoding at 4 bits in Clew, ONNX Runtime and llama.cpp, and scores each width. `make bench-chat` runs it."""

import argparse
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import onnxruntime

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
CHAT = BUILD / "examples/chat"
TOKENS = 128


def output_of(*command: object) -> str:
    return subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True, check=True).stdout


def time_clew(file: Path, threads: int) -> dict[str, float]:
    report = output_of(CHAT, "--bits", 4, "--time", file, "--max-tokens", TOKENS, "--threads", threads)
    return {f"Clew, {way}": float(speed) for way, speed in re.findall(r"(\w+): ([\d.]+)", report)}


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


def time_llama_cpp(peers: Path, prompt: list[int], threads: int) -> float:
    script, file = HERE / "time_llama_cpp.py", BUILD / "chat-4.gguf"
    return float(output_of(peers / "bin/python", script, file, threads, TOKENS, *prompt))


def compare(peers: Path, thread_counts: list[int]) -> None:
    onnx_file = BUILD / "chat-4.onnx"
    output_of(CHAT, "--bits", 4, "--save", onnx_file)
    prompt = [*map(int, output_of(CHAT, "--ids", "--max-tokens", 0).split())]
    for threads in thread_counts:
        speeds = time_clew(onnx_file, threads)
        speeds["ONNX Runtime"] = time_onnxruntime(onnx_file, prompt, threads)
        speeds["llama.cpp"] = time_llama_cpp(peers, prompt, threads)
        for name, speed in speeds.items():
            print(
                f"threads {threads}  {name:<13}{speed:6.0f} tokens/s {speed / speeds['ONNX Runtime']:5.2f}x", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=BUILD / "chat-peers", help="the environment of peers.yml")
    parser.add_argument("--threads", type=int, nargs="*", default=[1, 2], help="the thread counts to time")
    parser.add_argument("--bits", type=int, nargs="*", default=[0, *range(8, 1, -1)], help="the widths to score")
    arguments = parser.parse_args()
    if arguments.threads:
        compare(arguments.peers, arguments.threads)
    for bits in arguments.bits:
        score = output_of(CHAT, "--bits", bits, "--perplexity", HERE / "alice.txt")
        print(f"{bits} bits:" if bits else "float: ", score, end="", flush=True)


if __name__ == "__main__":
    main()
