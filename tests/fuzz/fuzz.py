"""Fuzzes the readers of users' files. What they find, and their corpora, stay in build-sanitize/fuzz."""

import argparse
import io
import os
import subprocess
from collections.abc import Callable, Iterator

import safetensors.numpy

import numpy as np
from programs import CONFORMANCE, ROOT

BUILD = ROOT / "build-sanitize"
ARRAYS = [np.arange(6).reshape(2, 3).astype(dtype) for dtype in ("f4", "i8", "f2", "u1", "?")]


def npy() -> Iterator[bytes]:
    for array in [*ARRAYS, np.ones((2, 3), ">f8").T, np.array(["ab", "é"]), np.array([b"a"]), np.array(1), np.ones(0)]:
        for version in (1, 2, 3):
            file = io.BytesIO()
            np.lib.format.write_array(file, array, (version, 0))
            yield file.getvalue()


def weights() -> Iterator[bytes]:
    for array in ARRAYS:
        yield safetensors.numpy.save({"a.b": array, "c": array[:0]}, {"key": "value"})


def models() -> Iterator[bytes]:
    return (path.read_bytes() for path in sorted(CONFORMANCE.rglob("model.onnx")) if path.stat().st_size < 4096)


def schemas() -> Iterator[bytes]:
    yield (ROOT / "tests/frontend/own_operators.json").read_bytes()


def types() -> Iterator[bytes]:
    yield from (b"qfixed(10,0.1)[2,n]", b"qarray(32,qint(7),4)", b"bits(32){k:quint(3),x:qfloat(5,10)@1}", b"float[?]")


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "npy": npy,
    "safetensors": weights,
    "onnx": models,
    "schemas": schemas,
    "types": types,
}


def fuzz(reader: str, seconds: int) -> int:
    corpus = BUILD / "fuzz" / reader
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[reader]()):
        (corpus / f"seed_{number}").write_bytes(seed)
    # A sparse tensor may fill 4 GiB once it is dense.
    limits = [f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=14000", "-max_len=4096"]
    command = [str(BUILD / "bin/clew_fuzz"), *limits, f"-artifact_prefix={corpus}-", "-verbosity=0", str(corpus)]
    return subprocess.call([*command, "-print_final_stats=1"], env=os.environ | {"CLEW_FUZZ": reader})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SEEDS, default=SEEDS)
    parser.add_argument("--seconds", type=int, default=600, help="for each reader")
    arguments = parser.parse_args()
    failed = [reader for reader in arguments.only if fuzz(reader, arguments.seconds) != 0]
    raise SystemExit(f"faults in: {', '.join(failed)}" if failed else 0)
