import pytest

from programs import clew

COMMANDS = ["run", "test", "bench", "show", "explain", "lift"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_each_command_and_gives_an_example(command):
    assert f"  {command} " in clew("--help").stdout
    assert f"Example: clew {command} " in clew(command, "--help").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "SUBCOMMAND"),
        (["walk"], "not expected: walk"),
        (["run"], "MODEL is required"),
        (["test", ".", "--backend", "gpu"], "gpu not in {native,ort}"),
        (["bench", ".", "--threads", "0"], "--threads: Value 0 not in range"),
        (["show", "model.onnx", "--dot", "--svg"], "--dot excludes --svg"),
    ],
)
def test_senseless_arguments_exit_with_2(arguments, message):
    result = clew(*arguments, status=2)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("command", ["run", "show", "explain"])
def test_a_missing_model_is_named(command, tmp_path):
    result = clew(command, tmp_path / "absent.onnx", status=1)
    assert "absent.onnx" in result.stderr
    assert "No such file" in result.stderr
    assert result.stdout == ""
