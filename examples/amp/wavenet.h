// Neural Amp Modeler's WaveNet. Signals are [samples, channels], and the state is the recent input of each filter.
#pragma once

#include <clew/clew.h>

#include <functional>
#include <optional>
#include <vector>

namespace amp {

using namespace clew;
using Signal = Tensor<float>;
using Activation = std::function<Signal(const Signal&)>;

/// Holds a window of earlier samples for each filter that looks back, in the order in which the filters run.
class History {
 public:
  explicit History(std::vector<Signal> windows) : windows_(std::move(windows)) {}

  /// Gives the next window with `x` behind it, and slides the window on. A stream keeps it as a ring.
  Signal extend(const Signal& x, int64_t length) {
    Signal& window = windows_[next_++];
    const Signal extended = op::Concat({window, x}, {.axis = 0});
    window = extended[slice(-length)];
    return extended;
  }
  const std::vector<Signal>& windows() const { return windows_; }

 private:
  std::vector<Signal> windows_;
  size_t next_ = 0;
};

/// A causal convolution.
struct Filter {
  /// Each is [inputs, outputs]. The last is for the newest sample.
  std::vector<Tensor<float>> taps;
  std::optional<Tensor<float>> bias;
  int64_t dilation = 1;

  int64_t reach() const { return dilation * (std::ssize(taps) - 1); }

  Signal operator()(const Signal& x, History& history) const {
    Signal y = op::MatMul(x, taps.back());
    if (reach() > 0) {
      const Signal past = history.extend(x, reach());
      for (int64_t start = 0; start < reach(); start += dilation)
        y = y + op::MatMul(past[slice(start, start - reach())], taps[start / dilation]);
    }
    return bias ? y + *bias : y;
  }
};

struct Layer {
  Filter dilated, mixin, residual;
  Activation activation;
};

struct LayerArray {
  Filter rechannel;
  std::vector<Layer> layers;
  Filter head;
};

struct WaveNet {
  std::vector<LayerArray> arrays;
  float head_scale;

  ScanReturn<std::vector<Signal>, Signal> operator()(const std::vector<Signal>& state, const Signal& samples) const {
    History history(state);
    const Signal dry = samples[{all, new_axis}];
    Signal x = dry, head = 0;
    for (const LayerArray& array : arrays) {
      x = array.rechannel(x, history);
      for (const Layer& layer : array.layers) {
        const Signal z = layer.activation(layer.dilated(x, history) + layer.mixin(dry, history));
        head = head + z;
        x = x + layer.residual(z, history);
      }
      head = array.head(head, history);
    }
    return {history.windows(), op::Reshape(head * head_scale, {-1})};
  }

  /// The earlier samples that an output depends on.
  int64_t reach() const {
    int64_t sum = 0;
    for (const Filter* filter : filters_that_look_back()) sum += filter->reach();
    return sum;
  }

  std::vector<Signal> first_state() const {
    std::vector<Signal> windows;
    for (const Filter* filter : filters_that_look_back())
      windows.push_back(Signal::zeros({filter->reach(), filter->taps[0].shape()[0]}));
    return windows;
  }

 private:
  std::vector<const Filter*> filters_that_look_back() const {
    std::vector<const Filter*> filters;
    for (const LayerArray& array : arrays) {
      for (const Layer& layer : array.layers) filters.push_back(&layer.dilated);
      filters.push_back(&array.head);
    }
    std::erase_if(filters, [](const Filter* filter) { return filter->reach() == 0; });
    return filters;
  }
};

}  // namespace amp
