"""Lifts models to C++, builds that source, and has it save them again."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from programs import BUILD, ROOT, clew, run

# Including Clew costs more than a small model does, so many share one translation unit.
BATCHES = 2


def cache_entry(name: str) -> str:
    return str(re.findall(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[0])


def build(project: Path, package: Path = BUILD) -> Path:
    """Builds a CMake project against the Clew whose clewConfig.cmake is in `package`, and returns its build folder."""
    cmake, folder = Path(cache_entry("CMAKE_COMMAND")), project / "build"
    settings = {
        "clew_DIR": package,
        "CMAKE_MAKE_PROGRAM": cache_entry("CMAKE_MAKE_PROGRAM"),
        "CMAKE_CXX_COMPILER": cache_entry("CMAKE_CXX_COMPILER"),
        "CMAKE_CXX_COMPILER_LAUNCHER": f"{ROOT}/.env/bin/ccache;base_dir={project}",
        "CMAKE_CXX_FLAGS": "-Wall -Wextra -Wshadow=local -Wno-missing-field-initializers -Werror",
        "CMAKE_CXX_SCAN_FOR_MODULES": "OFF",
    }
    run(cmake, "-G", "Ninja", "-S", project, "-B", folder, *(f"-D{key}={value}" for key, value in settings.items()))
    run(cmake, "--build", folder, "--parallel", len(os.sched_getaffinity(0)))
    return folder


def rebuild(cases: Sequence[Path], project: Path) -> Path:
    """Returns a folder with a copy of each test case, whose model is the one that its lifted source saves."""
    rebuilt = project / "rebuilt"
    batches = [""] * BATCHES
    for i, case in enumerate(cases):
        name = f"case{i}"
        clew("lift", case / "model.onnx", "-o", project / name, "--name", name)
        batches[i % BATCHES] += f'#include "{name}/model.cpp"\nSAVE({name}, "{case.name}")\n'
        (rebuilt / case.name).mkdir(parents=True)
        for entry in case.iterdir():
            if entry.name != "model.onnx":
                (rebuilt / case.name / entry.name).symlink_to(entry)

    save = """#define SAVE(name, folder) void save_##name() { \\
      lifted::name::trace_model({clew::load_safetensors(root + "/" #name "/weights.safetensors")}) \\
          .save(root + "/rebuilt/" folder "/model.onnx"); }
      #include <string>
      extern std::string root;\n"""
    for number, batch in enumerate(batches):
        (project / f"batch{number}.cpp").write_text(save + batch)
    calls = "".join(
        f"void save_case{i}(); try {{ save_case{i}(); }} catch (const std::exception& error) {{\n"
        f'  std::cerr << "{case.name}: " << error.what() << "\\n"; status = 1; }}\n'
        for i, case in enumerate(cases)
    )
    (project / "main.cpp").write_text(
        "#include <iostream>\nstd::string root;\n"
        f"int main(int, char** argv) {{ root = argv[1]; int status = 0;\n{calls}return status; }}\n"
    )
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(batches CXX)\nfind_package(clew CONFIG REQUIRED)\n"
        "file(GLOB sources *.cpp)\nadd_executable(save ${sources})\ntarget_link_libraries(save clew::clew)\n"
    )
    run(build(project) / "save", project)
    return rebuilt
