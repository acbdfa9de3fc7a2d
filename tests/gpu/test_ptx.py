"""NVIDIA's assembler takes the kernels for CUDA. This needs no GPU."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from on_device import YARDSTICK, native_node_cases

import generate
from programs import ROOT, clew, example, run

PTXAS = ROOT / "build/gpu/bin/ptxas"


def assemble(folder, architecture):
    """Gives the text of each file that has kernels."""
    files = [path for path in folder.rglob("*.ptx") if ".entry" in path.read_text()]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda path: run(PTXAS, f"-arch={architecture}", path, "-o", path.with_suffix(".cubin")), files))
    return [path.read_text() for path in files]


def dump(model, folder, monkeypatch):
    folder.mkdir()
    monkeypatch.setenv("CLEW_DUMP_DIR", str(folder))
    # A model that takes a sequence, or that depends on its inputs' values, has no library.
    clew("compile", model, "-o", folder / "model", "--device", "cuda", status=None)


def test_the_node_cases_assemble(tmp_path, monkeypatch):
    cases = native_node_cases()
    for case in cases:
        dump(case / "model.onnx", tmp_path / case.name, monkeypatch)
    texts = assemble(tmp_path, "sm_90")
    print(f"{len(texts)} files of PTX assemble")
    assert len(texts) >= 0.8 * len(cases)
    # The assembler is free to fuse an instruction that names no rounding, and these two are not exact.
    assert [
        found for text in texts for found in re.findall(r"\b(?:add|sub|mul)\.f(?:32|64)|\.approx|\.ftz", text)
    ] == []


@pytest.mark.parametrize("architecture", ["sm_60", "sm_120"])
def test_the_yardstick_and_the_examples_assemble(architecture, tmp_path, monkeypatch):
    models = [case / "model.onnx" for case in generate.write(tmp_path / "cases", only=YARDSTICK)]
    for name, options in (("life", ["--picture", ""]), ("particles", []), ("mppi", [])):
        example(name, "--steps", 1, "--save", tmp_path / f"{name}.onnx", *options)
        models.append(tmp_path / f"{name}.onnx")
    for number, model in enumerate(models):
        dump(model, tmp_path / str(number), monkeypatch)
    assert len(assemble(tmp_path, architecture)) >= len(models)
