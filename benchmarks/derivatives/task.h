// A function and its derivative, with seeded inputs.
#pragma once

#include <functional>
#include <random>
#include <vector>

#include "clew/clew.h"
#include "clew/transforms.h"

namespace derivatives {

using namespace clew;
using Doubles = Tensor<double>;

/// The derivative gives the function's results first.
struct Task {
  std::function<Model()> function, derivative;
  std::function<std::vector<Value>()> eager_derivative;
  std::vector<Value> arguments;
  /// What the function captures. The peers may take it as constants too.
  std::vector<Value> constants = {};
};

template <class Function, class Derivative, class... Args>
Task task_of(const Function& function, const Derivative& derivative, const Args&... args) {
  return {[=] { return trace(function, args...); }, [=] { return trace(derivative, args...); },
          [=] { return detail::leaves_of(derivative(args...)); }, detail::leaves_of(std::tie(args...))};
}

class Dice {
 public:
  template <class T = double>
  Tensor<T> normal(const Shape& shape, double deviation = 1) {
    return draw<T>(shape, std::normal_distribution<double>(0, deviation));
  }
  template <class T = double>
  Tensor<T> uniform(const Shape& shape, double low = 0, double high = 1) {
    return draw<T>(shape, std::uniform_real_distribution<double>(low, high));
  }
  template <class T = int64_t>
  Tensor<T> below(const Shape& shape, int64_t limit) {
    return draw<T>(shape, std::uniform_int_distribution<int64_t>(0, limit - 1));
  }

 private:
  template <class T, class Distribution>
  Tensor<T> draw(const Shape& shape, Distribution distribution) {
    auto tensor = Tensor<T>::zeros(shape);
    for (T& element : tensor.mutable_values()) element = static_cast<T>(distribution(engine_));
    return tensor;
  }
  std::mt19937_64 engine_{1};  // NOLINT(bugprone-random-generator-seed): the peers are timed on the same inputs
};

template <class T>
Tensor<T> sum(const Tensor<T>& x) {
  return op::ReduceSum(x, none, {.keepdims = 0});
}

Task gaussian_mixture(int64_t dimensions, int64_t components, int64_t points);
Task bundle_adjustment(int64_t cameras, int64_t points, int64_t observations);
Task lstm(int64_t layers, int64_t steps);
Task ode(int64_t size, int64_t steps);
Task network_jacobian(const std::vector<int64_t>& widths);
Task network_hessian(const std::vector<int64_t>& widths);
Task lenet_step(int64_t batch);

}  // namespace derivatives
