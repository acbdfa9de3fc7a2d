// The standard WaveNet in Clew, in three ways that people write it.
#include <bit>

#include "amp/wavenet.h"
#include "amp/weights.h"
#include "prepared.h"

namespace audio::in_clew {
namespace {

using namespace amp;

WaveNet standard_wavenet(Weights weights) {
  const auto filter = [&](int64_t inputs, int64_t outputs, bool has_bias, int64_t taps = 1, int64_t dilation = 1) {
    Filter result{.taps = weights.take_matrices(inputs, outputs, taps), .bias = {}, .dilation = dilation};
    if (has_bias) result.bias = weights.take_vector(outputs);
    return result;
  };
  const auto array = [&](int64_t inputs, int64_t channels, int64_t outputs) {
    LayerArray result;
    result.rechannel = filter(inputs, channels, false);
    for (int i = 0; i < wavenet_depth; ++i) {
      result.layers.push_back({filter(channels, channels, true, 3, 1 << i), filter(1, channels, false),
                               filter(channels, channels, true), [](const Signal& x) { return op::Tanh(x); }});
    }
    result.head = filter(channels, outputs, outputs == 1);
    return result;
  };
  return {{array(1, 16, 8), array(16, 8, 1)}, weights.take_number()};
}

/// The network, with `apply(filter, x)` in place of its own way to run a filter.
Signal run_with(const WaveNet& network, const Signal& dry, const auto& apply) {
  Signal x = dry, head = 0;
  for (const LayerArray& array : network.arrays) {
    x = apply(array.rechannel, x);
    for (const Layer& layer : array.layers) {
      const Signal z = layer.activation(apply(layer.dilated, x) + apply(layer.mixin, dry));
      head = head + z;
      x = x + apply(layer.residual, z);
    }
    head = apply(array.head, head);
  }
  return op::Reshape(head * network.head_scale, {-1});
}

/// [outputs, inputs, taps]
Tensor<float> kernel_of(const Filter& filter) {
  return eagerly([&] {
    std::vector<Tensor<float>> taps;
    for (const Tensor<float>& tap : filter.taps) taps.push_back(tap[new_axis]);
    return op::Transpose(op::Concat(taps, {.axis = 0}));
  });
}

struct Rings {
  std::vector<Signal> rings;
  Tensor<int64_t> time;
};

int64_t ring_length(int64_t reach) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(reach + largest_block)));
}

}  // namespace

Effect wavenet_by_matmul(const std::vector<float>& weights) {
  const WaveNet network = standard_wavenet(Weights(weights));
  return prepared(network, network.first_state());
}

Effect wavenet_by_conv(const std::vector<float>& weights) {
  const WaveNet network = standard_wavenet(Weights(weights));
  std::vector<Signal> first;
  for (const Signal& window : network.first_state()) first.push_back(op::Transpose(window)[new_axis]);
  const auto step = [&](std::vector<Signal> windows, const Signal& samples) {
    auto window = windows.begin();
    const Signal y = run_with(network, op::Reshape(samples, {1, 1, -1}), [&](const Filter& filter, Signal x) {
      if (filter.reach() > 0) {
        x = op::Concat({*window, x}, {.axis = 2});
        *window++ = x[{ellipsis, slice(-filter.reach())}];
      }
      const Tensor<float> kernel = kernel_of(filter);
      return filter.bias ? op::Conv(x, kernel, *filter.bias, {.dilations = {filter.dilation}}) : op::Conv(x, kernel);
    });
    return ScanReturn{windows, y};
  };
  return prepared(step, first);
}

Effect wavenet_with_rings(const std::vector<float>& weights) {
  const WaveNet network = standard_wavenet(Weights(weights));
  Rings first{{}, 0};
  for (const Signal& window : network.first_state())
    first.rings.push_back(Signal::zeros({ring_length(window.shape()[0]), window.shape()[1]}));
  const auto step = [&](Rings state, const Signal& samples) {
    const Tensor<int64_t> times = state.time + op::Range<int64_t>(0, samples.dim(0), 1);
    auto next = state.rings.begin();
    const Signal y = run_with(network, samples[{all, new_axis}], [&](const Filter& filter, const Signal& x) {
      Signal sum = op::MatMul(x, filter.taps.back());
      if (filter.reach() > 0) {
        const int64_t mask = ring_length(filter.reach()) - 1;
        Signal& ring = *next++;
        ring = ring.with(times & mask, x);
        for (int64_t tap = 0, lag = filter.reach(); lag > 0; ++tap, lag -= filter.dilation)
          sum = sum + op::MatMul(ring[(times - lag) & mask], filter.taps[tap]);
      }
      return filter.bias ? sum + *filter.bias : sum;
    });
    return ScanReturn{Rings{state.rings, state.time + samples.dim(0)}, y};
  };
  return prepared(step, first);
}

}  // namespace audio::in_clew
