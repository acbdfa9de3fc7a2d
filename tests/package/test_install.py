"""An installed Clew serves another project: its library, its headers, the command line and opgen."""

from pathlib import Path

import onnx

from lifting import build, cache_entry
from programs import BUILD, ROOT, run

PROJECT = f"""cmake_minimum_required(VERSION 3.20)
project(app CXX)
find_package(clew 0.1 CONFIG REQUIRED)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE clew::clew)
clew_add_operators(app own SCHEMAS "{ROOT}/tests/frontend/own_operators.json")
"""
SOURCE = """#include <clew/clew.h>
#include <iostream>
#include "own.h"
using namespace clew;

int main(int, char** argv) {
  const Tensor<float> x = {1, 2};
  trace([](Tensor<float> y) { return own::Blend(y, -y).blended; }, x).save(argv[1]);
  const UseBackend on_ort(Backend::ort);
  std::cout << x + x;
}
"""


def test_a_project_uses_an_installed_clew_that_was_moved(tmp_path):
    run(Path(cache_entry("CMAKE_COMMAND")), "--install", BUILD, "--prefix", tmp_path / "staged")
    prefix = (tmp_path / "staged").rename(tmp_path / "prefix")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "main.cpp").write_text(SOURCE)
    folder = build(tmp_path, prefix / "lib/cmake/clew")
    assert f"{BUILD}/" not in (folder / "build.ninja").read_text()

    model = tmp_path / "blend.onnx"
    assert run(folder / "app", model).stdout == "[2, 4]"
    assert [node.op_type for node in onnx.load(model).graph.node] == ["Neg", "Blend"]
    assert "Blend" in run(prefix / "bin/clew", "show", model).stdout
