#include <fmt/format.h>

#include "commands.h"
#include "engine/engine.h"
#include "formats/dot.h"
#include "formats/onnx.h"
#include "ir/printer.h"
#include "svg.h"

namespace clew::cli {

void show(const std::filesystem::path& model, View view) {
  const ir::Model read = formats::read_model(model);
  const std::string text = view == View::text ? ir::print(read) : formats::dot_text(read);
  fmt::print("{}", view == View::svg ? render_svg(text) : text);
}

void explain(const std::filesystem::path& model, const CompileOptions& options) {
  const std::string text = engine::compile(formats::read_model(model), options)->explain();
  fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
}

}  // namespace clew::cli
