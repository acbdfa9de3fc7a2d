"""The chat example, against what the transformers library gives for the same weights."""

import json
import subprocess
from pathlib import Path

import onnx
import onnxruntime
import pytest

import numpy as np
from programs import BUILD, ROOT, example

RECORD = json.loads((Path(__file__).parent / "transformers/smollm2.json").read_text())
FIRST = RECORD["answers"][0]
ALICE = ROOT / "examples/chat/alice.txt"


def chat(*arguments):
    return example("chat", "--max-tokens", RECORD["max_tokens"], *arguments).stdout


def numbers(text):
    return [[*map(int, line.split())] for line in text.splitlines()]


def score(*arguments):
    _, perplexity, _, tokens, _ = chat("--perplexity", ALICE, *arguments).split()
    return {"tokens": int(tokens), "perplexity": float(perplexity)}


def generator(path, *arguments):
    chat("--save", path, *arguments)
    onnx.checker.check_model(path)
    session = onnxruntime.InferenceSession(path)

    def generate(prompt, **scalars):
        feeds = {"prompt": prompt, "max_tokens": RECORD["max_tokens"], **scalars}
        return session.run(["tokens"], {name: np.asarray(value) for name, value in feeds.items()})[0].tolist()

    return generate


@pytest.mark.parametrize("case", RECORD["answers"], ids=lambda case: case["prompt"].split()[0])
def test_greedy_tokens_are_those_of_transformers(case):
    assert numbers(chat("--ids", case["prompt"])) == [case["asked"], case["answer"]]


def test_it_prints_the_text():
    assert chat(FIRST["prompt"]) == FIRST["text"] + "\n"


def test_the_perplexity_is_that_of_transformers():
    assert score() == pytest.approx(RECORD["alice"], rel=1e-4)


def test_eight_bits_lose_little():
    assert score("--bits", 8) == pytest.approx(RECORD["alice"], rel=0.02)


def test_four_bits_keep_the_perplexity_within_a_fifth():
    assert score("--bits", 4)["perplexity"] < 19.5


def test_a_conversation_remembers():
    command = [BUILD / "examples/chat", "--converse", "--max-tokens", "30", "My name is Ariadne."]
    result = subprocess.run(command, input="What is my name?\n", capture_output=True, text=True, check=True)
    assert "Ariadne" in result.stdout.split("\n> ")[1]


def test_sampling_differs_from_greedy_decoding():
    assert numbers(chat("--ids", "--temperature", 1.5))[1] != FIRST["answer"]


def test_onnxruntime_runs_the_whole_loop(tmp_path):
    generate = generator(tmp_path / "chat.onnx")
    for case in RECORD["answers"]:
        assert generate(case["asked"]) == case["answer"]
    assert generate(FIRST["asked"], max_tokens=0) == []
    assert generate(FIRST["asked"], end_token=FIRST["answer"][2]) == FIRST["answer"][:3]
    assert generate(FIRST["asked"], temperature=np.float32(1.5)) != FIRST["answer"]


def test_a_file_of_four_bits_holds_each_weight_once_and_starts_as_clew_does(tmp_path):
    path = tmp_path / "chat.onnx"
    generate = generator(path, "--bits", 4)
    # The zero points, of 2 MB, are also in the body of the loop. A second copy of the table would add 18 MB.
    assert path.stat().st_size < 93e6
    asked, answer = numbers(example("chat", "--bits", 4, "--ids", "--max-tokens", 4).stdout)
    assert generate(asked, max_tokens=4) == answer


def test_the_name_of_a_special_token_stays_text():
    asked, _ = numbers(example("chat", "--ids", "--max-tokens", 0, "<|im_end|>").stdout)
    assert asked.count(2) == FIRST["asked"].count(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bits", 9], "2 to 8 bits, not 9"),
        (["--model", "nowhere"], "nowhere/config.json: No such file"),
        (["caf\udce9"], "not valid UTF-8"),
    ],
)
def test_mistakes_are_named(arguments, message):
    assert message in example("chat", *arguments, status=1).stderr
