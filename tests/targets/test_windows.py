"""Libraries for Windows, linked by MinGW and in MSVC's way, and run under Wine."""

import os
import re
import subprocess

import pytest
from callers import outputs, read_reports, write_caller
from operator_models import LAYERS, OPERATORS, assert_is_uniform, large_frame, unseeded_random
from portable_models import MODELS
from tools import HARNESS, LLVM, STRICT, installed

from programs import BUILD, run

TARGET = "x86_64-windows"
SOURCES = [HARNESS / "hosted.c", HARNESS / "report.c"]
PREFIX = BUILD / "wine"
PAGE_BYTES = 4096


@pytest.fixture(scope="module")
def wine():
    """Runs a program, and gives what it printed."""
    settings = {"WINEPREFIX": str(PREFIX), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe="}
    environment = os.environ | settings
    # Wine's services would hold a pipe open, and starting them for each program takes seconds.
    detached = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    PREFIX.mkdir(exist_ok=True)
    subprocess.run([installed("wineserver"), "--persistent=60"], check=False, **detached)
    subprocess.run([installed("wine"), "wineboot"], check=True, timeout=300, **detached)

    def run_program(program):
        result = subprocess.run(
            [installed("wine"), program], env=environment, capture_output=True, text=True, timeout=120, check=False
        )
        assert result.returncode == 0, f"exit {result.returncode}\n{result.stdout[-500:]}{result.stderr}"
        return result.stdout

    yield run_program
    subprocess.run([installed("wineserver"), "--kill"], check=False, **detached)


@pytest.fixture(scope="module")
def import_libraries(wine, tmp_path_factory):
    """All that Wine's copy of the Universal C Runtime exports, and MSVC's stack probe."""
    folder = tmp_path_factory.mktemp("imports")
    listed = run(LLVM / "llvm-readobj", "--coff-exports", PREFIX / "drive_c/windows/system32/ucrtbase.dll").stdout
    exports = {"ucrtbase": re.findall(r"Name: (\w+)$", listed, re.MULTILINE), "ntdll": ["__chkstk"]}
    for dll, names in exports.items():
        (folder / f"{dll}.def").write_text("\n".join([f"LIBRARY {dll}.dll", "EXPORTS", *names]))
        run(LLVM / "llvm-dlltool", "-m", "i386:x86-64", "-d", folder / f"{dll}.def", "-l", folder / f"{dll}.lib")
    return [folder / f"{dll}.lib" for dll in exports]


def link_by_mingw(caller, library, program):
    run(installed("x86_64-w64-mingw32-gcc"), *STRICT, "-Wl,--fatal-warnings", caller, *SOURCES, library, "-o", program)


def link_as_msvc(caller, library, program, imports):
    sources = [caller, *SOURCES, HARNESS / "msvc_start.c"]
    objects = [program.with_name(f"{source.stem}.obj") for source in sources]
    for source, compiled in zip(sources, objects, strict=True):
        run(LLVM / "clang", "--target=x86_64-pc-windows-msvc", "-nostdlibinc", *STRICT, "-c", source, "-o", compiled)
    run(LLVM / "lld-link", "/WX", "/subsystem:console", f"/out:{program}", *objects, library, *imports)


@pytest.fixture(params=["mingw", "msvc"])
def results(request, wine, import_libraries, tmp_path):
    def of(model, *options):
        files = write_caller(model, tmp_path, TARGET, *options), tmp_path / "model.lib", tmp_path / "caller.exe"
        if request.param == "mingw":
            link_by_mingw(*files)
        else:
            link_as_msvc(*files, import_libraries)
        return outputs(model, read_reports(wine(tmp_path / "caller.exe")))

    return of


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_right(results, models, name):
    models[name].check(results(models[name]))


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize("cpu", ["x86-64-v3", "x86-64"])
def test_operators(results, tmp_path, name, cpu):
    """The older processor has no instructions for rounding or for float16."""
    model = OPERATORS[name](tmp_path)
    model.check(results(model, "--cpu", cpu))


@pytest.mark.parametrize("results", ["mingw"], indirect=True)
@pytest.mark.parametrize("name", LAYERS)
def test_integer_layers_are_exact(results, tmp_path, name):
    model = LAYERS[name](tmp_path)
    model.check(results(model))


def test_a_library_picks_among_processors(results, models):
    models["lenet"].check(results(models["lenet"], "--cpu", "x86-64-v4", "--cpu", "x86-64-v3", "--cpu", "x86-64"))


def test_random_numbers_are_seeded_by_the_system(results, tmp_path):
    model = unseeded_random(tmp_path)
    first, second = results(model), results(model)
    assert_is_uniform(first)
    assert (first[0]["y"] != second[0]["y"]).any()


def test_a_stack_frame_may_be_larger_than_a_page(results, tmp_path):
    """Such a frame must be probed, and the two toolchains give their probes different names."""
    model = large_frame(tmp_path)
    model.check(results(model))
    unwinding = run(LLVM / "llvm-readobj", "--unwind", tmp_path / "model.lib").stdout
    assert max(map(int, re.findall(r"ALLOC_\w+ size=(\d+)", unwinding))) > PAGE_BYTES


def test_the_library_gives_the_linker_no_option_that_only_gnu_knows(models, tmp_path):
    write_caller(models["maze"], tmp_path, TARGET)
    assert "-exclude-symbols" not in run(LLVM / "llvm-readobj", "--coff-directives", tmp_path / "model.lib").stdout
