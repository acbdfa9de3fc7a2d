#include <fmt/ostream.h>

#include <algorithm>

#include "commands.h"
#include "engine/engine.h"
#include "formats/npy.h"
#include "formats/onnx.h"
#include "inputs.h"
#include "ir/names.h"
#include "ir/printer.h"
#include "staging.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

/// An output's name is any text, and must not lead out of the folder.
std::string file_stem(std::string name) {
  constexpr size_t longest = 200;
  std::ranges::replace_if(name, [](unsigned char c) { return c == '/' || c < ' '; }, '_');
  return name.empty() ? "output" : name.substr(0, longest);
}

void write_outputs(std::span<const Datum> outputs, std::span<const std::string> names, const Staging& staging) {
  ir::Names stems;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string stem = stems.claim(file_stem(names[i]));
    if (outputs[i].is_tensor() && formats::npy_can_hold(outputs[i].array().dtype())) {
      formats::write_npy(outputs[i].array(), staging.path() / (stem + ".npy"));
    } else {
      formats::write_datum(outputs[i], staging.path() / (stem + ".pb"), names[i]);
    }
  }
  staging.commit();
}

}  // namespace

void run(const RunArguments& arguments, const CompileOptions& options) {
  const ir::Model model = formats::read_model(arguments.model);
  const std::vector<Datum> inputs = read_inputs(arguments.inputs, *model.graph);
  std::vector<Datum> outputs(model.output_names.size());
  engine::compile(model, options)->run(inputs, outputs);
  if (!arguments.out.empty()) return write_outputs(outputs, model.output_names, Staging(arguments.out));
  for (size_t i = 0; i < outputs.size(); ++i) {
    fmt::println("{}: {}\n{}", ir::plain(model.output_names[i]), outputs[i].type().str(), fmt::streamed(outputs[i]));
  }
}

}  // namespace clew::cli
