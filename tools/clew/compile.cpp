#include <fmt/format.h>

#include "clew/library.h"
#include "commands.h"
#include "inputs.h"
#include "pins.h"
#include "progress.h"

namespace clew::cli {

void compile(const CompileArguments& arguments) {
  std::optional<Progress> progress(arguments.model.string());
  progress->begin("compiling");
  const Model model = load_pinned(arguments.model, parse_pins(arguments.pins));
  LibraryOptions options{arguments.shared,   arguments.target,   arguments.cpus, {},
                         arguments.winograd, arguments.precision};
  const ir::Graph& graph = *model.ir().graph;
  const std::vector<Datum> samples = read_some_inputs(arguments.samples, graph);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (samples[i]) options.samples.emplace(graph.inputs[i]->name, Value(samples[i]));
  }
  const LibraryFiles files = compile_library(model, arguments.out, options);
  progress.reset();
  fmt::println("{}\n{}", files.header, files.library);
  if (!files.warning.empty()) fmt::println(stderr, "clew: {}", files.warning);
}

}  // namespace clew::cli
