"""The command line leaves its surroundings in order: the folders when it is killed, and the terminal."""

import re
import resource
import signal
import subprocess

import onnx
import pytest
from onnx import helper, numpy_helper

import numpy as np
from case_writer import write_data_set
from programs import BUILD, clew

STEERING = "\x1b]0;title\x07\x1b[2J\r\x08\x7f\x9b31m\u202e"


def save(path, nodes, inputs, outputs, weights=(), size="n"):
    def declare(names):
        return [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [size]) for name in names]

    graph = helper.make_graph(nodes, STEERING, declare(inputs), declare(outputs), weights)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)


@pytest.mark.parametrize(
    "command",
    [
        "run m.onnx x=x.npy --out out/deep",
        "lift m.onnx -o out/deep",
        "compile m.onnx -o out/deep/m",
        "compile m.onnx -o out/m --shared",
        "quantize m.onnx -o q.onnx",
        "show m.onnx --svg",
    ],
)
def test_a_kill_in_the_middle_of_writing_leaves_no_file(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("CLEW_CACHE_DIR", "")
    weight = numpy_helper.from_array(np.arange(9000, dtype=np.float32), "w")
    save("m.onnx", [helper.make_node("Add", ["x", "w"], ["y"])], ["x"], ["y"], [weight])
    np.save("x.npy", np.float32([1]))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    result = subprocess.run([BUILD / "bin/clew", *command.split()], preexec_fn=limit_files, check=False)
    assert result.returncode == -signal.SIGXFSZ
    assert {path.name for path in tmp_path.rglob("*")} == {"m.onnx", "x.npy"}


def test_more_outputs_are_written_than_the_usual_limit_of_open_files(tmp_path):
    names = [f"y{i}" for i in range(80)]
    save(tmp_path / "m.onnx", [helper.make_node("Identity", ["x"], [name]) for name in names], ["x"], names)
    np.save(tmp_path / "x.npy", np.float32([1]))
    few = (40, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    command = [BUILD / "bin/clew", "run", "m.onnx", "x=x.npy", "--out", "out"]
    subprocess.run(
        command, cwd=tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, few), check=True
    )
    assert len(list((tmp_path / "out").iterdir())) == len(names)


@pytest.mark.parametrize(
    "command",
    [
        "show good/model.onnx",
        "show good/model.onnx --dot",
        "show good/model.onnx --svg",
        "explain good/model.onnx",
        "explain good/model.onnx --no-fallback",
        "run good/model.onnx x=x.npy",
        "run good/model.onnx x=x.npy --out out",
        "run good/model.onnx x=matrix.npy",
        "run bad/model.onnx x=x.npy",
        "compile good/model.onnx -o m",
        "test bad good",
        "test bad good --json",
        "bench bad good",
    ],
)
def test_names_cannot_steer_the_terminal(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.float32([1]))
    np.save("matrix.npy", np.float32([[1]]))
    y = "y" + STEERING
    nodes = {
        "good": [
            helper.make_node("Cast", ["x"], ["text"], STEERING, to=onnx.TensorProto.STRING),
            helper.make_node("Cast", ["text"], [y], to=onnx.TensorProto.FLOAT),
        ],
        "bad": [helper.make_node(STEERING, ["x"], [y], STEERING)],
    }
    for name, listed in nodes.items():
        write_data_set(tmp_path / name, 0, [np.float32([1])], [np.float32([2])])
        save(f"{name}/model.onnx", listed, ["x"], [y], size=STEERING)
    result = clew(*command.split(), status=None)
    text = result.stdout + result.stderr
    assert "title" in text
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\ufffd]", text)
