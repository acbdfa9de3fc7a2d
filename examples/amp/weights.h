// The one flat list of weights in a .nam file, which the layers take from in turn.
#pragma once

#include <clew/clew.h>
#include <fmt/format.h>

#include <span>
#include <stdexcept>
#include <vector>

namespace amp {

class Weights {
 public:
  explicit Weights(std::vector<float> numbers) : numbers_(std::move(numbers)) {}

  float take_number() { return take(1)[0]; }
  clew::Tensor<float> take_vector(int64_t size) { return clew::Tensor<float>::copy_of({size}, take(size)); }

  /// The file has [outputs, inputs, taps], as PyTorch does. This gives an [inputs, outputs] for each tap.
  std::vector<clew::Tensor<float>> take_matrices(int64_t inputs, int64_t outputs, int64_t taps) {
    const std::span<const float> stored = take(outputs * inputs * taps);
    std::vector<clew::Tensor<float>> matrices;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const auto matrix = matrices.emplace_back(clew::Tensor<float>::zeros({inputs, outputs})).mutable_values();
      for (int64_t in = 0; in < inputs; ++in) {
        for (int64_t out = 0; out < outputs; ++out)
          matrix[in * outputs + out] = stored[(out * inputs + in) * taps + tap];
      }
    }
    return matrices;
  }

  void refuse_rest() const {
    if (taken_ < numbers_.size())
      throw std::runtime_error(fmt::format("there are {} weights, but the config needs {}", numbers_.size(), taken_));
  }

 private:
  std::span<const float> take(size_t count) {
    if (count > numbers_.size() - taken_)
      throw std::runtime_error(fmt::format("there are {} weights, but the config needs more", numbers_.size()));
    taken_ += count;
    return std::span(numbers_).subspan(taken_ - count, count);
  }

  std::vector<float> numbers_;
  size_t taken_ = 0;
};

}  // namespace amp
