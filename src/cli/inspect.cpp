#include <fmt/format.h>

#include "commands.h"
#include "engine/engine.h"
#include "engine/passes.h"
#include "formats/dot.h"
#include "formats/onnx.h"
#include "formats/svg.h"
#include "inputs.h"
#include "ir/printer.h"
#include "pins.h"
#include "progress.h"
#include "types/printable.h"

namespace clew::cli {
namespace {

std::string explain_code(const ir::Model& model, const CompileOptions& options, std::span<const Datum> call) {
  const auto code = engine::compile(model, options);
  std::vector<Datum> outputs(model.output_names.size());
  if (!call.empty()) code->run(call, outputs);
  return code->explain();
}

}  // namespace

void show(const std::filesystem::path& model, View view) {
  const ir::Model read = formats::read_model(model);
  const std::string text = view == View::text ? ir::print(read) : printable(formats::dot_text(read));
  fmt::print("{}", view == View::svg ? formats::render_svg(text) : text);
}

void explain(const RunArguments& arguments, const CompileOptions& options, bool shows_passes) {
  std::optional<Progress> progress(arguments.model.string());
  progress->begin("compiling");
  const Model pinned = load_pinned(arguments.model, parse_pins(arguments.pins));
  const ir::Model& model = pinned.ir();
  const auto call = arguments.inputs.empty() ? std::vector<Datum>() : read_inputs(arguments.inputs, *model.graph);
  const std::string text =
      shows_passes ? engine::explain_passes(model, options, call) : explain_code(model, options, call);
  progress.reset();
  fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
}

}  // namespace clew::cli
