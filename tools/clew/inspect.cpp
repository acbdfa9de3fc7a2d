#include <fmt/format.h>

#include "commands.h"
#include "engine/engine.h"
#include "engine/passes.h"
#include "formats/dot.h"
#include "formats/onnx.h"
#include "inputs.h"
#include "ir/printer.h"
#include "svg.h"
#include "types/printable.h"

namespace clew::cli {

void show(const std::filesystem::path& model, View view) {
  const ir::Model read = formats::read_model(model);
  const std::string text = view == View::text ? ir::print(read) : printable(formats::dot_text(read));
  fmt::print("{}", view == View::svg ? render_svg(text) : text);
}

void explain(const RunArguments& arguments, const CompileOptions& options) {
  const ir::Model model = formats::read_model(arguments.model);
  const auto code = engine::compile(model, options);
  std::vector<Datum> outputs(model.output_names.size());
  if (!arguments.inputs.empty()) code->run(read_inputs(arguments.inputs, *model.graph), outputs);
  const std::string text = code->explain();
  fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
}

void explain_passes(const RunArguments& arguments, const CompileOptions& options) {
  const ir::Model model = formats::read_model(arguments.model);
  const auto call = arguments.inputs.empty() ? std::vector<Datum>() : read_inputs(arguments.inputs, *model.graph);
  fmt::print("{}", engine::explain_passes(model, options, call));
}

}  // namespace clew::cli
