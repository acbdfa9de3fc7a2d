"""`time_llama_cpp.py FILE THREADS COUNT TOKEN...` prints llama.cpp's tokens a second after a prompt, and in one.

It runs in the peers' environment. If FILE is missing, it is made from the published model, at four bits.
"""

import sys
import time
from pathlib import Path

# First, as PyTorch needs a newer C++ library than the system's, which llama.cpp would load.
from to_gguf import convert  # isort: skip

import llama_cpp

FOLDER = Path(__file__).resolve().parents[2] / "build/models/chat"


def quantize(file: Path) -> None:
    floats = file.with_suffix(".floats")
    convert(FOLDER, floats)
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype, options.pure = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, True
    if llama_cpp.llama_model_quantize(bytes(floats), bytes(file), options) != 0:
        sys.exit(f"llama.cpp could not quantize {floats}")
    floats.unlink()


def speeds(model: llama_cpp.Llama, prompt: list[int], count: int) -> tuple[float, float]:
    """Without choosing a token, as in llama.cpp's own benchmark."""
    model.reset()
    model.eval(prompt)
    start = time.perf_counter()
    for token in range(count):
        model.eval([100 + token])
    middle = time.perf_counter()
    model.reset()
    model.eval((prompt * count)[:count])
    return count / (middle - start), count / (time.perf_counter() - middle)


def main() -> None:
    file, (threads, count, *prompt) = Path(sys.argv[1]), map(int, sys.argv[2:])
    if not file.exists():
        quantize(file)
    options = {"n_threads": threads, "n_threads_batch": threads, "verbose": False}
    models = (llama_cpp.Llama(str(file), flash_attn=flash, **options) for flash in (False, True))
    runs = [speeds(model, prompt, count) for model in models for _ in range(3)]
    print(*map(max, zip(*runs, strict=True)))


if __name__ == "__main__":
    main()
