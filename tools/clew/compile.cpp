#include <charconv>

#include "clew/library.h"
#include "commands.h"
#include "inputs.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

void pin(Model& model, const std::string& argument) {
  const size_t equals = argument.rfind('=');
  int64_t size = 0;
  const char* end = argument.data() + argument.size();
  if (equals == std::string::npos || std::from_chars(&argument[equals + 1], end, size) != std::from_chars_result{end})
    fail("{:?} is not of the form SIZE=N", argument);
  model.pin(argument.substr(0, equals), size);
}

}  // namespace

void compile(const CompileArguments& arguments) {
  Model model = load(arguments.model);
  for (const std::string& size : arguments.pins) pin(model, size);
  LibraryOptions options{arguments.shared,   arguments.target,   arguments.cpus, {},
                         arguments.winograd, arguments.precision};
  const ir::Graph& graph = *model.ir().graph;
  const std::vector<Datum> samples = read_some_inputs(arguments.samples, graph);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (samples[i]) options.samples.emplace(graph.inputs[i]->name, Value(samples[i]));
  }
  const LibraryFiles files = compile_library(model, arguments.out, options);
  fmt::println("{}\n{}", files.header, files.library);
  if (!files.warning.empty()) fmt::println(stderr, "clew: {}", files.warning);
}

}  // namespace clew::cli
