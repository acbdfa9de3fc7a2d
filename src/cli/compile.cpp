#include <fmt/format.h>

#include "clew/library.h"
#include "commands.h"
#include "inputs.h"
#include "pins.h"
#include "progress.h"
#include "types/fail.h"

namespace clew::cli {

void compile(const CompileArguments& arguments) {
  std::optional<Progress> progress(arguments.model.string());
  progress->begin("compiling");
  const Model model = load_pinned(arguments.model, parse_pins(arguments.pins));
  LibraryOptions options{arguments.shared,   arguments.target,   arguments.cpus, {},
                         arguments.winograd, arguments.precision};
  options.max = parse_pins(arguments.limits);
  options.device = arguments.device;
  for (const std::string& pair : arguments.state) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) fail("{:?} is not of the form OUTPUT=INPUT", pair);
    options.state.push_back({pair.substr(0, equals), pair.substr(equals + 1)});
  }
  const ir::Graph& graph = *model.ir().graph;
  const std::vector<Datum> samples = read_some_inputs(arguments.samples, graph);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (samples[i]) options.samples.emplace(graph.inputs[i]->name, Value(samples[i]));
  }
  const LibraryFiles files = compile_library(model, arguments.out, options);
  progress.reset();
  fmt::println("{}\n{}", files.header, files.library);
  if (!files.types.empty()) fmt::println("{}", files.types);
  if (!files.warning.empty()) fmt::println(stderr, "clew: {}", files.warning);
}

}  // namespace clew::cli
