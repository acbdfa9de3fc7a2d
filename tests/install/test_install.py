"""Projects outside the checkout use Clew, built by the system's CMake and compiler or by clang."""

import re
import shutil
from pathlib import Path

import onnx
import pytest

from lifting import cache_entry
from programs import BUILD, ROOT, run
from repository import snapshot

PROJECT = Path(__file__).parent / "project"
SYSTEM_CMAKE = Path("/usr/bin/cmake")
SYSTEM_GCC = "/usr/bin/g++"
CLANG = ROOT / ".env/bin/clang++"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved."""
    folder = tmp_path_factory.mktemp("install")
    run(Path(cache_entry("CMAKE_COMMAND")), "--install", BUILD, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "a prefix")


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    # A hit in the cache would leave most of LLVM unused.
    monkeypatch.setenv("CLEW_CACHE_DIR", "")


def build(target, compiler, *settings):
    """Returns the program."""
    shutil.copytree(PROJECT, "project")
    shutil.copy(ROOT / "tests/frontend/own_operators.json", "project")
    readme = re.findall(r"^```cpp\n(.*?)^```", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)[0]
    Path("project/readme.cpp").write_text(readme)
    run(SYSTEM_CMAKE, "-S", "project", "-B", "build", f"-DCMAKE_CXX_COMPILER={compiler}", *settings)
    run(SYSTEM_CMAKE, "--build", "build", "--target", target)
    return Path("build", target)


def check_readme_example(program):
    assert run(program).stdout == "[2, 3, 4]\n[2, 3, 4]\n"
    onnx.checker.check_model("sqrt.onnx", full_check=True)


@pytest.mark.parametrize("compiler", [SYSTEM_GCC, CLANG], ids=["g++", "clang"])
def test_the_readme_example_runs_through_find_package(prefix, compiler):
    check_readme_example(build("readme", compiler, f"-DCMAKE_PREFIX_PATH={prefix}"))


def test_the_readme_example_runs_through_fetch_content(tmp_path):
    settings = f"-DCLEW_URL={snapshot(tmp_path)}", f"-DCLEW_ENVIRONMENT={ROOT / '.env'}"
    check_readme_example(build("readme", SYSTEM_GCC, *settings))


def test_a_program_uses_the_systems_protobuf_beside_clew_and_onnxruntime(prefix):
    program = build("beside_protobuf", SYSTEM_GCC, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(program).stdout == 'name: "before"\n[2, 4] [2, 4]\nname: "after"\n'
    assert re.search(r"libprotobuf\.so\S* => (/usr)?/lib/", run(Path("ldd"), program).stdout)


@pytest.mark.parametrize("llvm", [[], ["libLLVM-14.so.1"]], ids=["alone", "beside another LLVM"])
def test_a_host_with_the_systems_runtime_loads_unloads_and_reloads_a_plugin(prefix, llvm):
    host = build("host", SYSTEM_GCC, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert re.search(r"libstdc\+\+\.so\S* => (/usr)?/lib/", run(Path("ldd"), host).stdout)
    expected = ""
    for n in (1, 2, 3):
        expected += f"LLVM gives {n}\n" if llvm else ""
        expected += f"[0, {n}] 0 [0, {n}] [1, 3] cannot read 'missing.onnx': No such file or directory\n"
        expected += "refused, with 0 in flight\nunloaded\n"
    assert run(host, "build/libplugin.so", *llvm).stdout == expected


def test_a_plugin_computes_in_a_c_host_that_has_no_maths_library(prefix):
    host = build("c_host", SYSTEM_GCC, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert "libm.so" not in run(Path("ldd"), host).stdout
    assert run(host, "build/libplugin.so").stdout == "1.557408\n"


def test_a_static_destructor_compiles(prefix):
    program = build("last_words", SYSTEM_GCC, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(program, "Abs").stdout == "[1, 2]\n[1, -2]\n"
    assert run(program).stdout == "[1, -2]\n"


def test_a_project_generates_operators_and_the_command_line_shows_them(prefix):
    run(build("operators", SYSTEM_GCC, f"-DCMAKE_PREFIX_PATH={prefix}"))
    assert [node.op_type for node in onnx.load("blend.onnx").graph.node] == ["Neg", "Blend"]
    assert "Blend" in run(prefix / "bin/clew", "show", "blend.onnx").stdout


def test_a_c_program_links_a_model_and_nothing_of_clew(prefix):
    program = build("ahead", SYSTEM_GCC, f"-DCMAKE_PREFIX_PATH={prefix}")
    assert run(program).stdout == "2 4\n"
    assert not re.search("clew|stdc", run(Path("ldd"), program).stdout)


def test_a_c_program_loads_the_library_into_onnxruntime_as_a_plugin(prefix):
    headers = ROOT / ".env/include/onnxruntime/core/session"
    settings = (
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DORT_HEADERS={headers}",
        f"-DORT={prefix}/lib/clew/libonnxruntime.so.1",
    )
    program = build("with_provider", SYSTEM_GCC, *settings)
    onnx.save(onnx.parser.parse_model(Path("project/2x.onnxtxt").read_text()), "2x.onnx")
    assert run(program, prefix / "lib/libclew.so", "2x.onnx").stdout == "2 4\n2 4\n"


def test_the_bundled_libraries_come_with_their_licences(prefix):
    for package in ("llvmdev", "onnxruntime-cpp", "onnx", "libprotobuf", "libabseil", "libboost-headers"):
        (licence,) = (prefix / "share/doc/clew/third_party").glob(f"{package}-[0-9]*/SPDX")
        assert re.match("Apache|MIT|BSD|BSL", licence.read_text())


def test_the_installation_needs_nothing_of_the_checkout(prefix):
    checkout = [str(ROOT), str((ROOT / ".env").resolve())]
    binaries = [*(prefix / "bin").iterdir(), prefix / "lib/libclew.so", prefix / "lib/clew/libonnxruntime.so.1"]
    texts = [run(Path("ldd"), *binaries).stdout, run(Path("readelf"), "--dynamic", *binaries).stdout]
    texts += [path.read_text() for path in (prefix / "lib/cmake/clew").iterdir()]
    assert [word for word in [*checkout, "not found"] if word in "".join(texts)] == []
    assert all(path.resolve(strict=True).is_relative_to(prefix) for path in prefix.rglob("*"))
