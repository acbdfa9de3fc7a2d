// First weights, and the Adam optimiser for any struct of them.
#pragma once

#include <clew/numpy.h>
#include <clew/transforms.h>

#include <cmath>
#include <random>

namespace example {

using namespace clew;

/// He's initialisation, for a layer whose outputs lie along the first axis.
inline Tensor<float> random_weight(const Shape& shape, std::mt19937& random) {
  auto weight = Tensor<float>::zeros(shape);
  const int64_t inputs = weight.size() / shape[0];
  std::normal_distribution<float> normal(0, std::sqrt(2 / static_cast<float>(inputs)));
  for (float& each : weight.mutable_values()) each = normal(random);
  return weight;
}

/// It holds only tensors, so it can be the state of a stream or of a Loop.
template <class Weights>
struct Adam {
  Weights weights;
  /// Running means of the gradient and of its square.
  Weights mean, square;
  Tensor<float> steps;

  static Adam from(const Weights& weights) {
    const Weights zeros = map_leaves([](const Tensor<float>& w) { return np::zeros_like(w); }, weights);
    return {weights, zeros, zeros, 0};
  }

  [[nodiscard]] Adam updated(const Weights& gradient, const Tensor<float>& rate) const {
    constexpr double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
    const Tensor<float> t = steps + 1;
    const Weights m = map_leaves([&](auto old, auto g) { return beta1 * old + (1 - beta1) * g; }, mean, gradient);
    const Weights v = map_leaves([&](auto old, auto g) { return beta2 * old + (1 - beta2) * g * g; }, square, gradient);
    // The means start at zero, and this makes up for that.
    const Tensor<float> size = rate * np::sqrt(1 - np::power(beta2, t)) / (1 - np::power(beta1, t));
    const auto descend = [&](auto w, auto m, auto v) { return w - size * m / (np::sqrt(v) + epsilon); };
    return {map_leaves(descend, weights, m, v), m, v, t};
  }
};

}  // namespace example
