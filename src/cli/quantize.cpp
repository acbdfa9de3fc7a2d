#include <fmt/format.h>

#include "clew/quant/int8.h"
#include "commands.h"
#include "frontend/quant/boundary.h"
#include "inputs.h"
#include "ir/printer.h"
#include "progress.h"

namespace clew::cli {
namespace {

std::vector<std::map<std::string, Value>> samples_for(const Model& model, const std::vector<std::string>& arguments) {
  const std::vector<Port> ports = model.inputs();
  std::vector<std::map<std::string, Value>> samples;
  for (const std::vector<Datum>& call : read_samples(arguments, *model.ir().graph)) {
    const std::vector<Value> values = frontend::from_words(ports, {call.begin(), call.end()});
    auto& sample = samples.emplace_back();
    for (size_t i = 0; i < ports.size(); ++i) sample[ports[i].name] = values[i];
  }
  return samples;
}

QuantizeResult convert_and_save(const QuantizeArguments& arguments) {
  Progress progress(arguments.model.string());
  progress.begin("quantizing");
  const auto advance = [&](int64_t done, int64_t total) { progress.advance(done, total); };
  const Model model = load(arguments.model);
  const auto samples = samples_for(model, arguments.inputs);
  const quant::BlockFormat format{arguments.bits, arguments.block, arguments.zero_points, arguments.round_activations};
  QuantizeResult result =
      arguments.int8 ? quantize_int8(model, {samples, arguments.min_size, advance})
                     : clew::quantize(model, {format, arguments.min_size, arguments.standard, samples, advance});
  progress.begin("saving");
  result.model.save(arguments.out);
  return result;
}

std::string summary_of(const QuantizeResult& result, const QuantizeArguments& arguments) {
  const size_t count = result.matrices;
  if (arguments.int8 && count + result.spared == 0) {
    return fmt::format(
        "Converted nothing. A layer must be a Conv, or a MatMul or Gemm with {} weights or more, outside any If or "
        "loop. Its weights must be constant floats, and they and its inputs finite",
        arguments.min_size);
  }
  if (arguments.int8) {
    return fmt::format(
        "Converted {} layer{} to int8{}", count, count == 1 ? "" : "s",
        result.spared == 0 ? "" : fmt::format("; {} would lose too much, and stay float", result.spared));
  }
  if (count == 0) {
    return fmt::format(
        "Converted nothing. A matrix must be a constant of {} finite floats or halves or more, be read directly by "
        "MatMul, Gemm and Gather alone, and get smaller",
        arguments.min_size);
  }
  return fmt::format("Converted {} {} to {} bits, in blocks of {}", count, count == 1 ? "matrix" : "matrices",
                     arguments.bits, arguments.block);
}

}  // namespace

void quantize(const QuantizeArguments& arguments) {
  const QuantizeResult result = convert_and_save(arguments);
  fmt::println("{}\nWeights: {} bytes before, {} after", summary_of(result, arguments), result.bytes_before,
               result.bytes_after);
  for (const auto& [name, largest, relative] : result.errors) {
    fmt::println("Error of {}: {:.3g} at most, {:.3g}% of its norm", ir::plain(name), largest, 100 * relative);
  }
}

}  // namespace clew::cli
