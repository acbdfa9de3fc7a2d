"""The wheel in plain virtual environments of the system's Python, outside the checkout."""

from pathlib import Path

import onnx
import pytest

from programs import ROOT, run
from repository import snapshot

SYSTEM_PYTHON = Path("/usr/bin/python3")
WHEEL = max((ROOT / "dist").glob("clew_onnx-*-cp311-*.whl"), key=lambda path: path.stat().st_mtime)
RELU = '<opset_import: ["": 21]> g (float[n] x) => (float[n] y) { y = Relu(x) }'
CONCAT = '<opset_import: ["": 21]> g (string[n] a) => (string[n] y) { y = StringConcat(a, a) }'
CALL = f"import clew; print(clew.InferenceSession({RELU.encode()!r}).run(None, {{'x': [-1, 2]}})[0])"


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLEW_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")


def python_with(*packages):
    run(SYSTEM_PYTHON, "-m", "venv", "venv")
    python = Path("venv/bin/python").absolute()
    run(python, "-m", "pip", "install", *packages)
    return python


def test_it_is_small_and_needs_only_numpy():
    assert WHEEL.stat().st_size < 60e6
    python = python_with(WHEEL)
    packages = {
        line.partition("==")[0].partition(" @")[0] for line in run(python, "-m", "pip", "freeze").stdout.splitlines()
    }
    assert packages == {"clew-onnx", "numpy"}
    loaded = run(python, "-c", f"{CALL}; print(open('/proc/self/maps').read())").stdout
    assert loaded.startswith("[0. 2.]\n")
    assert [word for word in (str(ROOT), str((ROOT / ".env").resolve())) if word in loaded] == []

    Path("relu.onnxtxt").write_text(RELU)
    Path("concat.onnxtxt").write_text(CONCAT)
    run(python.with_name("clew"), "compile", "relu.onnxtxt", "-o", "relu")
    assert Path("librelu.a").exists()
    refusal = run(python, "-c", "import clew; clew.InferenceSession('concat.onnxtxt')", status=1).stderr
    assert "StringConcat" in refusal
    assert "pip install onnxruntime" in refusal


@pytest.mark.parametrize("release", ["==1.24.*", ""], ids=["1.24", "newest"])
def test_the_tests_of_the_package_pass(release):
    python = python_with(WHEEL, f"onnxruntime{release}", f"onnx=={onnx.__version__}", "pytest")
    assert run(python, "-c", "import clew; print(clew.get_library_path())").stdout.startswith(str(Path.cwd()))
    run(python, "-m", "pytest", ROOT / "tests/python")


def test_the_plugin_works_in_the_oldest_release_with_the_oldest_numpy():
    python = python_with(WHEEL, "onnxruntime==1.23.*", "numpy==1.24.*", f"onnx=={onnx.__version__}", "pytest")
    run(python, "-m", "pytest", ROOT / "tests/python/test_provider.py", ROOT / "tests/python/test_values.py")


def test_pip_builds_it_from_a_git_url(tmp_path, monkeypatch):
    """It needs Debian's python3-dev."""
    monkeypatch.setenv("CMAKE_ARGS", f"-DCLEW_ENVIRONMENT={ROOT / '.env'}")
    assert run(python_with(f"git+{snapshot(tmp_path)}"), "-c", CALL).stdout == "[0. 2.]\n"
