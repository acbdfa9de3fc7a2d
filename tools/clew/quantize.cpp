#include <fmt/format.h>
#include <unistd.h>

#include "clew/quant/weights.h"
#include "commands.h"
#include "frontend/quant/boundary.h"
#include "inputs.h"
#include "ir/printer.h"

namespace clew::cli {
namespace {

/// Redraws one line of the terminal whenever the percentage changes.
struct ProgressBar {
  int64_t shown = -1;

  void operator()(int64_t done, int64_t total) {
    constexpr int64_t width = 40;
    const int64_t percent = 100 * done / total;
    if (std::exchange(shown, percent) == percent) return;
    fmt::print(stderr, "\r[{:<{}}] {:3}%{}", std::string(percent * width / 100, '#'), width, percent,
               done == total ? "\n" : "");
  }
};

}  // namespace

void quantize(const QuantizeArguments& arguments) {
  const Model model = load(arguments.model);
  QuantizeOptions options{
      .format = {arguments.bits, arguments.block, arguments.zero_points, arguments.round_activations},
      .min_size = arguments.min_size,
      .standard_operators = arguments.standard};
  if (isatty(STDERR_FILENO) != 0) options.progress = ProgressBar();
  if (!arguments.inputs.empty()) {
    std::vector<Value> words;
    for (const Datum& input : read_inputs(arguments.inputs, *model.ir().graph)) words.emplace_back(input);
    const std::vector<Port> ports = model.inputs();
    const std::vector<Value> values = frontend::from_words(ports, std::move(words));
    auto& sample = options.samples.emplace_back();
    for (size_t i = 0; i < ports.size(); ++i) sample[ports[i].name] = values[i];
  }

  const QuantizeResult result = clew::quantize(model, options);
  result.model.save(arguments.out);
  if (result.matrices == 0) {
    fmt::println(
        "Converted nothing. A matrix must be a constant of {} finite floats or halves or more, be read directly by "
        "MatMul and Gemm alone, and get smaller",
        arguments.min_size);
  } else {
    fmt::println("Converted {} {} to {} bits, in blocks of {}", result.matrices,
                 result.matrices == 1 ? "matrix" : "matrices", arguments.bits, arguments.block);
  }
  fmt::println("Weights: {} bytes before, {} after", result.bytes_before, result.bytes_after);
  for (const auto& [name, largest, relative] : result.errors) {
    fmt::println("Error of {}: {:.3g} at most, {:.3g}% of its norm", ir::plain(name), largest, 100 * relative);
  }
}

}  // namespace clew::cli
