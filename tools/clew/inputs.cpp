#include "inputs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "formats/npy.h"
#include "formats/onnx.h"
#include "ir/printer.h"
#include "ir/signature.h"
#include "types/fail.h"

namespace clew::cli {
namespace {

std::string describe_inputs(const ir::Graph& graph) {
  std::vector<std::string> inputs;
  for (const ir::Value* input : graph.inputs) {
    inputs.push_back(
        fmt::format("{} ({}{})", ir::plain(input->name), input->type.str(), input->default_value ? ", optional" : ""));
  }
  return inputs.empty() ? "the model takes no inputs" : fmt::format("the model takes {}", fmt::join(inputs, ", "));
}

/// Names and paths may both hold '=', so the longest name that fits decides.
size_t input_named_by(const std::string& argument, const ir::Graph& graph) {
  for (size_t end = argument.size(); end-- > 0;) {
    if (argument[end] != '=') continue;
    const auto input = std::ranges::find(graph.inputs, argument.substr(0, end), &ir::Value::name);
    if (input != graph.inputs.end()) return input - graph.inputs.begin();
  }
  const size_t equals = argument.find('=');
  if (equals == std::string::npos) fail("{:?} is not of the form NAME=FILE; {}", argument, describe_inputs(graph));
  fail("there is no input {:?}; {}", argument.substr(0, equals), describe_inputs(graph));
}

}  // namespace

std::vector<Datum> read_some_inputs(const std::vector<std::string>& arguments, const ir::Graph& graph) {
  std::vector<Datum> inputs(graph.inputs.size());
  for (const std::string& argument : arguments) {
    const size_t i = input_named_by(argument, graph);
    const ir::Value& input = *graph.inputs[i];
    if (inputs[i]) fail("input {:?} is given twice", input.name);
    const std::filesystem::path file = argument.substr(input.name.size() + 1);
    inputs[i] = file.extension() == ".pb" ? formats::read_datum(file, input.type) : formats::read_npy(file);
    if (input.type.kind() == Type::Kind::optional && inputs[i].is_tensor()) {
      inputs[i] = Datum::optional(input.type.element(), inputs[i]);
    }
    ir::check_input(input.name, input.type, inputs[i]);
  }
  return inputs;
}

std::vector<Datum> read_inputs(const std::vector<std::string>& arguments, const ir::Graph& graph) {
  std::vector<Datum> inputs = read_some_inputs(arguments, graph);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Value& input = *graph.inputs[i];
    if (inputs[i] || input.default_value) continue;
    if (input.type.kind() != Type::Kind::optional)
      fail("input {:?} is missing; {}", input.name, describe_inputs(graph));
    inputs[i] = Datum::optional(input.type.element());
  }
  return inputs;
}

}  // namespace clew::cli
