#include "passes/int8/calibration.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace clew::passes {
namespace {

void add(Channels& channels, const Array& tensor, bool has_channels_last) {
  if (tensor.size() == 0) return;
  const size_t axis = has_channels_last ? tensor.rank() - 1 : 1;
  const Sizes inner = tensor.shape().subspan(axis + 1);
  const int64_t run = std::reduce(inner.begin(), inner.end(), int64_t{1}, std::multiplies()),
                count = tensor.shape()[axis];
  if (channels.count > 0 && std::ssize(channels.each) != count) channels.is_regular = false;
  channels.each.resize(count);
  channels.are_pixels = !has_channels_last;
  channels.count += tensor.size() / count;
  channels.items += axis == 0 ? 1 : tensor.shape()[0];
  const std::span<const float> values = tensor.as<float>();
  for (int64_t start = 0; start < tensor.size(); start += run) {
    Channels::One& one = channels.each[start / run % count];
    for (const float value : values.subspan(start, run))
      one = {std::min(one.low, value), std::max(one.high, value), one.sum + value, one.magnitudes + std::abs(value)};
    if (!std::isfinite(one.magnitudes)) channels.is_regular = false;
  }
}

}  // namespace

Calibration::Calibration(ir::Model& probe, std::vector<Activation> activations)
    : activations_(std::move(activations)), channels_(activations_.size()) {
  ir::Graph& graph = *probe.graph;
  graph.outputs.clear();
  graph.declared_outputs.clear();
  probe.output_names.clear();
  for (const Activation& activation : activations_) {
    probe.output_names.push_back(fmt::format("activation {}", graph.outputs.size()));
    graph.outputs.push_back(activation.value);
  }
}

void Calibration::observe(const ir::Runnable& code, std::span<const Datum> inputs) {
  std::vector<Datum> outputs(activations_.size());
  code.run(inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) add(channels_[i], outputs[i].array(), activations_[i].has_channels_last);
}

}  // namespace clew::passes
