"""Libraries inside programs in C and C++, built by hand and by CMake."""

import re

import onnx
import pytest
from libraries import HERE, STRICT, assert_example_is_right, build_caller, link

import numpy as np
from compilers import GCC
from lifting import build
from programs import ROOT, clew, run

REVERSE = "Slice(x, last, first, axis, last)"
BOUNDS = "<int64[1] last = {-1}, int64[1] first = {-9999999999}, int64[1] axis = {0}, float one = {1}>"
MODELS = {
    "reverse": f"(float[n] x) => (float[n] y) {BOUNDS} {{ r = {REVERSE} y = Add(r, one) }}",
    "growing": f"""(int64 trips, float[n] x) => (float[m] y) {BOUNDS} {{
      y = Loop(trips, "", x) <body = step (int64 i, bool go, float[k] s) => (bool on, float[l] twice) {{
        on = Identity(go)
        r = Slice(s, last, first, axis, last)
        twice = Concat<axis = 0>(r, r) }}> }}""",
    "pair": "(float[n] x) => (float[n] a, float[n] b) { a = Neg(x) b = Mul(x, x) }",
    "noise": "() => (double[2] y) { y = RandomUniform<dtype = 11, shape = [2]>() }",
}


@pytest.mark.parametrize("name", ["maze", "lenet"])
def test_the_examples_are_right_and_small(examples, tmp_path, name):
    model, array = examples[name]
    assert_example_is_right([build_caller(model, tmp_path)], model, array, tmp_path)
    weights = sum(len(tensor.raw_data) for tensor in onnx.load(model).graph.initializer)
    assert (tmp_path / "libmodel.a").stat().st_size < (100_000 if name == "maze" else weights + 150_000)


@pytest.mark.parametrize("kind", ["a", "so"])
def test_a_program_supplies_memory_and_threads_to_several_models(model_file, tmp_path, kind):
    for name, graph in MODELS.items():
        clew("compile", model_file(graph, name), "-o", tmp_path / name, *["--shared"] * (kind == "so"))
    libraries = [tmp_path / f"lib{name}.{kind}" for name in MODELS]
    run(link(tmp_path / "embedding", HERE / "embedding.c", *libraries, f"-Wl,-rpath,{tmp_path}", "-pthread"))


def test_a_shared_library_exports_its_header_and_needs_libc_and_libm(examples, tmp_path):
    clew("compile", examples["lenet"][0], "-o", tmp_path / "lenet", "--shared")
    read = ROOT / ".env/bin/llvm-readelf"
    assert re.findall(r"NEEDED.*\[(.*)\]", run(read, "-d", tmp_path / "liblenet.so").stdout) == [
        "libm.so.6",
        "libc.so.6",
    ]
    exported = re.findall(r"GLOBAL +DEFAULT +\d+ (.*)", run(read, "--dyn-syms", tmp_path / "liblenet.so").stdout)
    assert sorted(exported) == [f"lenet_{name}" for name in ("cpu", "error", "free", "init", "new", "reset", "run")]


def test_names_from_the_model_stay_text(model_file, tmp_path):
    names = [
        "int",
        "restrict",
        "int64_t",
        "INT8_MAX",
        "a.b",
        "a/b",
        "0",
        '*/\n#error "é" ??/',
        "ends\\",
        "{}%s",
        "bool",
    ]

    def rename(model):
        declared = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [name]) for name in names]
        del model.graph.input[:], model.graph.node[0].input[:]
        model.graph.input.extend(declared)
        model.graph.node[0].input.extend(names)

    clew(
        "compile",
        model_file("(float[n] x) => (float[m] y) { y = Concat<axis = 0>(x) }", edit=rename),
        "-o",
        tmp_path / "odd",
    )
    (tmp_path / "main.c").write_text(
        '#include "odd.h"\n#include "odd.h"\nint main(void) { odd_free(odd_new(0)); return 0; }\n'
    )
    run(link(tmp_path / "c", tmp_path / "main.c", tmp_path / "libodd.a"))
    run(
        ROOT / ".env/bin" / GCC,
        *STRICT,
        "-xc++",
        tmp_path / "main.c",
        "-xnone",
        tmp_path / "libodd.a",
        "-o",
        tmp_path / "cpp",
    )
    assert (tmp_path / "odd.h").read_text().count("const float* data;") == len(names)


def test_the_manual_s_program_runs(examples, tmp_path):
    (source, *_) = re.findall(
        r"^```c\n(.*?)^```", (ROOT / "docs/ahead-of-time.md").read_text(), re.MULTILINE | re.DOTALL
    )
    (tmp_path / "main.c").write_text(source)
    clew("compile", examples["lenet"][0], "-o", tmp_path / "lenet")
    printed = run(link(tmp_path / "main", tmp_path / "main.c", tmp_path / "liblenet.a")).stdout
    assert sum(float(line.split()[1]) for line in printed.splitlines()) == pytest.approx(1, abs=1e-3)


def test_cmake_compiles_models_and_again_when_they_change(model_file, tmp_path):
    def scale(factor):
        model_file(f"(float[n] x) => (float[n] y) <float k = {{{factor}}}> {{ y = Mul(x, k) }}", "my scale")

    scale(2)
    model_file("(float[1,n] x, int64[1] axes) => (float[n] y) { y = Squeeze(x, axes) }", "squeeze")
    np.save(tmp_path / "axes.npy", np.int64([0]))
    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.25)
        project(app CXX)
        find_package(clew CONFIG REQUIRED)
        add_executable(app main.cpp)
        clew_add_model(app "my scale.onnx")
        clew_add_model(flat squeeze.onnx SHARED CPU x86-64 x86-64-v2 PIN n=3 SAMPLES axes=axes.npy)
        target_link_libraries(app PRIVATE flat)""")
    (tmp_path / "main.cpp").write_text("""#include <cstdio>
        #include "flat.h"
        #include "my_scale.h"
        int main() {
          const float x = 5;
          const my_scale_inputs in{{&x, {1}}};
          my_scale_outputs out{};
          if (my_scale_run(my_scale_new(nullptr), &in, &out) != CLEW_SUCCESS) return 1;
          std::printf("%g %s", out.y.data[0], flat_cpu(flat_new(nullptr)));
        }""")
    assert run(build(tmp_path) / "app").stdout == "10 x86-64-v2"
    scale(3)
    assert run(build(tmp_path) / "app").stdout == "15 x86-64-v2"
    assert "clew" not in run(ROOT / ".env/bin/llvm-readelf", "--needed-libs", tmp_path / "build/app").stdout
