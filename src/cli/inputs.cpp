#include "inputs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "formats/npy.h"
#include "formats/onnx.h"
#include "ir/printer.h"
#include "ir/signature.h"
#include "roles.h"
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

Datum read_file_for(const ir::Value& input, const std::string& argument) {
  const std::filesystem::path file = argument.substr(input.name.size() + 1);
  const Datum datum = file.extension() == ".pb" ? formats::read_datum(file, input.type) : formats::read_npy(file);
  const bool is_bare = input.type.kind() == Type::Kind::optional && datum.is_tensor();
  return is_bare ? Datum::optional(input.type.element(), datum) : datum;
}

/// A tensor that holds several of the input's batches, as those. Anything else stays whole.
std::vector<Datum> batches_of(const Datum& datum, const ir::Value& input) {
  const Array& all = datum.array();
  if (!all || all.size() == 0 || all.rank() == 0 || all.rank() != input.type.dims().size() ||
      all.dtype() == DType::string || bits_of(all.dtype()) < 8)
    return {datum};
  std::vector<int64_t> shape(all.shape().begin(), all.shape().end());
  const Dim& first = input.type.dims()[0];
  shape[0] = first.is_fixed() ? first.size : mentions(first.name, "batch") ? 1 : shape[0];
  if (shape[0] == 0 || all.shape()[0] % shape[0] != 0) return {datum};
  std::vector<Datum> batches;
  for (size_t at = 0; at < all.bytes(); at += batches.back().array().bytes())
    batches.emplace_back(Array::copy_of(all.dtype(), shape, static_cast<const char*>(all.data()) + at));
  return batches;
}

std::vector<Datum> completed(std::vector<Datum> inputs, const ir::Graph& graph) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const ir::Value& input = *graph.inputs[i];
    if (inputs[i] || input.default_value) continue;
    if (input.type.kind() != Type::Kind::optional)
      fail("input {:?} is missing; {}", input.name, describe_inputs(graph));
    inputs[i] = Datum::optional(input.type.element());
  }
  return inputs;
}

}  // namespace

std::vector<Datum> read_some_inputs(const std::vector<std::string>& arguments, const ir::Graph& graph) {
  std::vector<Datum> inputs(graph.inputs.size());
  for (const std::string& argument : arguments) {
    const size_t i = input_named_by(argument, graph);
    const ir::Value& input = *graph.inputs[i];
    if (inputs[i]) fail("input {:?} is given twice", input.name);
    inputs[i] = read_file_for(input, argument);
    ir::check_input(input.name, input.type, inputs[i]);
  }
  return inputs;
}

std::vector<std::vector<Datum>> read_samples(const std::vector<std::string>& arguments, const ir::Graph& graph) {
  std::vector<std::vector<Datum>> given(graph.inputs.size());
  size_t count = 0;
  for (const std::string& argument : arguments) {
    const size_t i = input_named_by(argument, graph);
    for (Datum& piece : batches_of(read_file_for(*graph.inputs[i], argument), *graph.inputs[i])) {
      ir::check_input(graph.inputs[i]->name, graph.inputs[i]->type, piece);
      given[i].push_back(std::move(piece));
    }
    count = std::max(count, given[i].size());
  }
  std::vector samples(count, std::vector<Datum>(graph.inputs.size()));
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i].size() > 1 && given[i].size() != count)
      fail("input {:?} has {} samples, but another has {}", graph.inputs[i]->name, given[i].size(), count);
    for (size_t n = 0; n < count && !given[i].empty(); ++n) samples[n][i] = given[i][n % given[i].size()];
  }
  for (std::vector<Datum>& sample : samples) sample = completed(std::move(sample), graph);
  return samples;
}

std::vector<Datum> read_inputs(const std::vector<std::string>& arguments, const ir::Graph& graph) {
  return completed(read_some_inputs(arguments, graph), graph);
}

}  // namespace clew::cli
