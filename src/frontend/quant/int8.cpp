#include "clew/quant/int8.h"

#include <algorithm>

#include "clew/eager.h"
#include "engine/engine.h"
#include "frontend/ports.h"
#include "frontend/quant/boundary.h"
#include "frontend/quant/conversion.h"
#include "frontend/tracer.h"
#include "os/shelter.h"
#include "passes/int8/rewrite.h"
#include "types/fail.h"

namespace clew {
namespace {

/// Of an output's norm. It keeps the cosine with the original above 0.99.
constexpr double kMostError = 0.14;

std::vector<passes::Channels> calibrate(const Model& model, ir::Model probe, const Int8Options& options) {
  const passes::Layers layers(*probe.graph, options.min_size);
  passes::Calibration calibration(probe, layers.activations());
  if (layers.activations().empty()) return {};
  const auto code = engine::compile(probe, *frontend::eager_options());
  const std::vector<Port> ports = model.inputs();
  int64_t done = 0;
  for (const auto& sample : options.samples) {
    std::vector<Datum> inputs;
    for (const Value& word : frontend::to_words(ports, frontend::arrange(ports, sample)))
      inputs.push_back(word.has_value() ? word.datum() : Datum());
    calibration.observe(*code, inputs);
    if (options.progress) options.progress(++done, std::ssize(options.samples));
  }
  return calibration.channels();
}

/// Integers are classes or positions, between which a distance means nothing.
double worst_error(const QuantizeResult& result) {
  const std::vector<Port> outputs = result.model.outputs();
  double worst = 0;
  for (const QuantizeResult::OutputError& error : result.errors) {
    if (is_real(outputs[frontend::position_of(outputs, error.name)].type.dtype()))
      worst = std::max(worst, error.relative);
  }
  return worst;
}

}  // namespace

QuantizeResult quantize_int8(const Model& model, const Int8Options& options) {
  const detail::UseTracer pause(nullptr);
  if (options.samples.empty()) fail("int8 needs a sample of the inputs, to find the range of each activation");
  const frontend::Conversion conversion(model, options.samples);
  const auto channels = os::sheltered([&] { return calibrate(model, conversion.copy(), options); });
  const auto sparing = [&](size_t count) {
    QuantizeResult result = conversion.apply([&](ir::Model& copy) {
      return passes::round_to_bytes(copy, passes::Layers(*copy.graph, options.min_size), channels, count);
    });
    result.spared = count;
    return result;
  };

  // More and more of the noisiest layers stay floats, until the outputs are close.
  QuantizeResult best = sparing(0);
  const size_t layers = best.matrices;
  for (size_t count = (layers + 15) / 16; worst_error(best) > kMostError && count < layers; count *= 2) {
    QuantizeResult next = sparing(count);
    // An output may be far off for another reason, such as random numbers, and then no speed is given up for it.
    if (worst_error(next) < std::max(kMostError, worst_error(best) / 2)) best = std::move(next);
  }
  return best;
}

}  // namespace clew
