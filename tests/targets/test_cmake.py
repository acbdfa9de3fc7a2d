"""A CMake project for another platform finds Clew, and links a model."""

import pytest

from programs import BUILD, ROOT, run

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(app C)
find_package(clew 0.1 CONFIG REQUIRED)
add_executable(app app.c)
clew_add_model(app sums.onnxtxt STATE next*=last* MAX n=2)
"""
APP = """#include "sums.h"
static char memory[SUMS_MEMORY_BYTES];
int main(void) { return !sums_init(memory, sizeof memory, 0); }
"""
CMAKE = ROOT / ".env/bin/cmake"
ARM = [
    "-DCMAKE_SYSTEM_NAME=Generic",
    "-DCMAKE_C_COMPILER=arm-none-eabi-gcc",
    "-DCMAKE_C_FLAGS=-mcpu=cortex-m7 -mfloat-abi=hard --specs=nosys.specs",
]
WINDOWS = ["-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc"]


def configure(folder, options, processor, status=0):
    (folder / "CMakeLists.txt").write_text(PROJECT)
    (folder / "app.c").write_text(APP)
    (folder / "sums.onnxtxt").write_bytes((ROOT / "tests/install/project/sums.onnxtxt").read_bytes())
    given = [*options, f"-DCMAKE_SYSTEM_PROCESSOR={processor}", f"-Dclew_DIR={BUILD}"]
    return run(CMAKE, "-S", folder, "-B", folder / "build", *given, status=status)


@pytest.mark.parametrize(
    ("options", "processor", "heading"),
    [(ARM, "cortex-m7", "thumbv7em-none-eabihf (cortex-m7)"), (WINDOWS, "AMD64", "x86_64-windows")],
)
def test_the_target_follows_the_system(tmp_path, options, processor, heading):
    configure(tmp_path, options, processor)
    run(CMAKE, "--build", tmp_path / "build")
    assert heading in (tmp_path / "build/app_sums_model/sums.h").read_text()


def test_another_processor_is_not_guessed_at(tmp_path):
    assert "needs a TARGET for cortex-m0plus" in configure(tmp_path, ARM, "cortex-m0plus", status=1).stderr
