"""A lifted model has its quantized types again, in C++ and in the file that it saves."""

import onnx

from lifting import build
from programs import clew, example, run

PROGRAM = """#include <iostream>
#include "model.h"
int main(int, char** argv) {
  using namespace lifted::orbits;
  using Particles = input_types::input;
  const Model model = trace_model({load_safetensors(argv[1])});
  const auto simulate = model.as<output_types::output(Particles, Tensor<int64_t>)>();
  std::cout << simulate(Particles::pack({{0, 0}, 0, {25, 0.5}, 0}), 1)[&output_types::output_members::x];
  model.save(argv[2]);
}
"""


def test_the_types_come_back(tmp_path):
    original, project, saved = tmp_path / "orbits.onnx", tmp_path / "project", tmp_path / "saved.onnx"
    example("particles", "--count", 2, "--steps", 1, "--save", original)
    clew("lift", original, "-o", project)
    assert "quant::Shared<quant::Float<6, 13>, 1> vx;" in (project / "model.h").read_text()
    (project / "main.cpp").write_text(PROGRAM)
    assert run(build(project) / "save_orbits", project / "weights.safetensors", saved).stdout.startswith("[0.25, 0.005")
    assert onnx.load(saved).metadata_props == onnx.load(original).metadata_props
