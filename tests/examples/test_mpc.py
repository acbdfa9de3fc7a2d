"""The example `mpc`, against the cart-pole's equations in NumPy."""

import subprocess
from xml.etree import ElementTree

import onnx
import onnxruntime
import pytest

import numpy as np
from programs import ROOT, example, run

FOLDER = ROOT / "examples/mpc"
CART, TIP, LENGTH, GRAVITY, TIME_STEP, LARGEST_FORCE = 1, 0.3, 0.6, 9.81, 0.05, 15


def true_step(state, force, parts=100):
    """Lagrange's equations with their mass matrix, by the midpoint method."""

    def rate(state):
        sin, cos = np.sin(state[1]), np.cos(state[1])
        mass = [[CART + TIP, TIP * LENGTH * cos], [cos, LENGTH]]
        return np.append(state[2:], np.linalg.solve(mass, [force + TIP * LENGTH * sin * state[3] ** 2, GRAVITY * sin]))

    for _ in range(parts):
        state = state + TIME_STEP / parts * rate(state + TIME_STEP / parts / 2 * rate(state))
    return state


def mpc(folder, *arguments, status=0):
    return example("mpc", "--picture", folder / "mpc.svg", "--csv", folder / "mpc.csv", *arguments, status=status)


def trajectory(folder):
    table = np.loadtxt(folder / "mpc.csv", np.float32, delimiter=",", skiprows=1)
    return table[:, 1:5], table[:, 5]


def assert_swings_up(folder):
    states, forces = trajectory(folder)
    np.testing.assert_allclose(states[0], [0, np.pi, 0, 0])
    assert abs(forces).max() <= LARGEST_FORCE
    np.testing.assert_allclose(states[1:], list(map(true_step, states[:-1], forces)), atol=1e-3)
    last_second = states[-20:]
    assert abs(last_second[:, 1]).max() < np.radians(2)
    assert abs(last_second).max() < 0.2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The program is compiled for the library's processor, as other rounding can tip a tie between step sizes."""
    folder = tmp_path_factory.mktemp("mpc")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLEW_CPU", "x86-64-v3")
        (folder / "printed").write_text(mpc(folder, "--save", folder / "mpc.onnx", "--library", folder / "mpc").stdout)
    return folder


def test_the_pole_swings_up_and_stays_there(folder):
    assert_swings_up(folder)


def test_the_pictures_show_it(folder):
    rows = (folder / "printed").read_text().splitlines()
    track = next(i for i, row in enumerate(rows) if "[_]" in row)
    assert rows[track + 3][rows[track].index("_")] == rows[track - 3][rows[track].rindex("_")] == "O"

    tips = ElementTree.parse(folder / "mpc.svg").find("{*}polyline").get("points").split()
    states, _ = trajectory(folder)
    expected = [states[:, 0] + LENGTH * np.sin(states[:, 1]), -LENGTH * np.cos(states[:, 1])]
    np.testing.assert_allclose(np.loadtxt(tips, delimiter=",").T / 100, expected, atol=1e-3)


def test_the_c_library_gives_the_same_forces(folder):
    compiler, host = ROOT / ".env/bin/x86_64-conda-linux-gnu-gcc", folder / "host"
    strict = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
    run(compiler, *strict, FOLDER / "host.c", f"-I{folder}", folder / "libmpc.a", "-lm", "-o", host)
    states, forces = trajectory(folder)
    lines = "".join(" ".join(map(str, state)) + "\n" for state in states)
    printed = subprocess.run([host], input=lines, capture_output=True, text=True, check=True).stdout
    np.testing.assert_array_equal(np.loadtxt(printed.split(), np.float32), forces)


def test_stock_onnxruntime_gives_the_same_first_forces(folder):
    onnx.checker.check_model(folder / "mpc.onnx", full_check=True)
    session, plan = onnxruntime.InferenceSession(folder / "mpc.onnx"), np.zeros((40, 1), np.float32)
    states, forces = trajectory(folder)
    for state, expected in zip(states[:5], forces, strict=False):
        plan, force = session.run(["next_plan", "force"], {"plan": plan, "state": state})
        np.testing.assert_allclose(force, [expected], atol=1e-3)


def test_a_network_that_is_trained_again_swings_it_up_too(tmp_path):
    mpc(tmp_path, "--train", tmp_path / "dynamics.onnx", "--training-steps", 10000)
    assert_swings_up(tmp_path)


def test_an_untrained_network_does_not(tmp_path):
    mpc(tmp_path, "--train", tmp_path / "dynamics.onnx", "--training-steps", 0)
    states, _ = trajectory(tmp_path)
    assert np.cos(states[-20:, 1]).min() < 0.5


def test_bad_arguments_are_clear_errors(tmp_path):
    example("mnist", "--save", tmp_path / "lenet.onnx")
    assert "has 1 inputs (images), but 2" in mpc(tmp_path, "--model", tmp_path / "lenet.onnx", status=1).stderr
    assert "missing.onnx" in mpc(tmp_path, "--model", tmp_path / "missing.onnx", status=1).stderr
    assert "--target needs --library" in mpc(tmp_path, "--target", "wasm32", status=1).stderr
