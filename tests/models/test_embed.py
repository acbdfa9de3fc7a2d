"""The embed example, against the published tokenizer and ONNX export."""

import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import numpy as np
from programs import ROOT, example

SENTENCES = [
    *(ROOT / "examples/embed/sentences.txt").read_text().splitlines(),
    "Déjà vu: ÅNGSTRÖM, İstanbul, ΟΔΟΣ, Straße and nai\u0308ve",
    "日本語のテキスト、中文。한국어 🙂 ½ x²",
    "don't  split\tme\u00a0now\u2014$3.50+^`~|<=> «oui»",
    "zero\u200bwidth soft\u00adhyphen \x00nul \x0bcontrol \ufffd \ue000private",
    f"{'a' * 100} {'é' * 101} unaffable",
    " ",
    "A long sentence is cut short. " * 60,
]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """As a Windows editor saves it."""
    path = tmp_path_factory.mktemp("embed") / "sentences.txt"
    path.write_text("\n".join(SENTENCES), encoding="utf-8-sig", newline="\r\n")
    return path


@pytest.fixture(scope="module")
def batch():
    tokenizer = Tokenizer.from_file(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()
    encoded = tokenizer.encode_batch(SENTENCES)
    return {
        "input_ids": np.array([each.ids for each in encoded]),
        "attention_mask": np.array([each.attention_mask for each in encoded]),
    }


@pytest.fixture(scope="module")
def export():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


@pytest.fixture(scope="module")
def expected(export, batch):
    (tokens,) = onnxruntime.InferenceSession(export).run(None, batch | {"token_type_ids": 0 * batch["input_ids"]})
    sums = (tokens * batch["attention_mask"][..., None]).sum(1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def test_the_tokens_are_the_published_tokenizers(file, batch):
    printed = [[*map(int, line.split())] for line in example("embed", file, "--ids").stdout.splitlines()]
    assert printed == [ids[mask == 1].tolist() for ids, mask in zip(*batch.values(), strict=True)]


def test_the_similarities_and_the_saved_model_match_the_published_export(file, batch, expected, tmp_path):
    lines = example("embed", file, "--save", tmp_path / "model.onnx").stdout.split("\n")[:-1]
    printed = [[*map(float, line.split()[: len(SENTENCES)])] for line in lines]
    np.testing.assert_allclose(printed, expected @ expected.T, atol=0.0051)

    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    (embeddings,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["embeddings"], batch)
    np.testing.assert_allclose(embeddings, expected, rtol=0, atol=1e-4)


def test_native_code_is_within_1e_4_of_the_published_export(export):
    rows = example("embed", "--compare", export).stdout.splitlines()[1:]
    assert [float(row.split()[-1]) < 1e-4 for row in rows] == [True] * 3


@pytest.mark.parametrize(("content", "message"), [(b"\r\n", "there are no sentences"), (b"caf\xe9", "not UTF-8")])
def test_a_bad_file_is_an_error(tmp_path, content, message):
    (tmp_path / "bad.txt").write_bytes(content)
    assert message in example("embed", tmp_path / "bad.txt", status=1).stderr
