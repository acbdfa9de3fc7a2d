// Derivatives of neural networks: by the input, as in control, and by the weights, as in training.
#include <cmath>

#include "task.h"

namespace derivatives {
namespace {

using Floats = Tensor<float>;

template <class T>
struct Layer {
  Tensor<T> weight, bias;
};

/// The first size is the number of outputs.
template <class T>
Layer<T> random_layer(Dice& dice, const Shape& shape) {
  double inputs = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) inputs *= static_cast<double>(shape[axis]);
  return {dice.normal<T>(shape, 1 / std::sqrt(inputs)), dice.normal<T>({shape[0]}, 0.1)};
}

struct Perceptron {
  std::vector<Layer<double>> layers;

  Doubles operator()(Doubles x) const {
    for (const auto& layer : layers) {
      x = op::MatMul(layer.weight, x) + layer.bias;
      if (&layer != &layers.back()) x = op::Tanh(x);
    }
    return x;
  }
};

/// `function_of` makes a function of the network's input, and `transform` its derivative.
template <class FunctionOf, class Transform>
Task perceptron_task(const std::vector<int64_t>& widths, FunctionOf function_of, Transform transform) {
  Dice dice;
  Perceptron network;
  for (size_t i = 1; i < widths.size(); ++i)
    network.layers.push_back(random_layer<double>(dice, {widths[i], widths[i - 1]}));
  const auto& function = function_of(network);
  const auto both = [=](const Doubles& x) { return std::pair(function(x), transform(function)(x)); };
  Task task = task_of(function, both, dice.normal({widths[0]}));
  task.constants = detail::leaves_of(network);
  return task;
}

struct LeNet {
  Layer<float> conv1, conv2, dense1, dense2, dense3;
};

Floats cross_entropy(const LeNet& network, const Floats& images, const Tensor<int64_t>& labels) {
  const auto convolve = [](const Layer<float>& layer, const Floats& x, int64_t pad) {
    const Floats features = op::Relu(op::Conv(x, layer.weight, layer.bias, {.pads = {pad, pad, pad, pad}}));
    return op::MaxPool(features, {.kernel_shape = {2, 2}, .strides = {2, 2}}).Y;
  };
  const auto dense = [](const Layer<float>& layer, const Floats& x) {
    return op::Gemm(x, layer.weight, layer.bias, {.transB = 1});
  };
  const Floats features = op::Flatten(convolve(network.conv2, convolve(network.conv1, images, 2), 0));
  const Floats hidden = op::Relu(dense(network.dense2, op::Relu(dense(network.dense1, features))));
  return op::SoftmaxCrossEntropyLoss(dense(network.dense3, hidden), labels).output;
}

/// With Adam's running means of the gradient and of its square.
struct Training {
  LeNet weights, means, squares;
  Floats steps;
};

std::pair<Floats, Training> adam_step(const Training& state, const Floats& images, const Tensor<int64_t>& labels) {
  constexpr double rate = 1e-3, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  const auto [loss, slopes] = value_and_grad(cross_entropy)(state.weights, images, labels);
  const Floats steps = state.steps + 1;
  const Floats mean_share = 1 - op::Pow(Floats(beta1), steps), square_share = 1 - op::Pow(Floats(beta2), steps);
  const auto next_mean = [](const Floats& mean, const Floats& slope) { return beta1 * mean + (1 - beta1) * slope; };
  const auto next_square = [](const Floats& square, const Floats& slope) {
    return beta2 * square + (1 - beta2) * slope * slope;
  };
  const auto next_weight = [&](const Floats& weight, const Floats& mean, const Floats& square) {
    return weight - rate / mean_share * mean / (op::Sqrt(square / square_share) + epsilon);
  };
  const LeNet means = map_leaves(next_mean, state.means, slopes);
  const LeNet squares = map_leaves(next_square, state.squares, slopes);
  return {loss, {map_leaves(next_weight, state.weights, means, squares), means, squares, steps}};
}

}  // namespace

Task network_jacobian(const std::vector<int64_t>& widths) {
  return perceptron_task(widths, std::identity(), [](const auto& function) { return jacobian(function); });
}

Task network_hessian(const std::vector<int64_t>& widths) {
  const auto cost_of = [](const Perceptron& network) {
    return [=](const Doubles& x) { return 0.5 * op::ReduceSumSquare(network(x), none, {.keepdims = 0}); };
  };
  return perceptron_task(widths, cost_of, [](const auto& function) { return hessian(function); });
}

Task lenet_step(int64_t batch) {
  Dice dice;
  const LeNet weights{random_layer<float>(dice, {6, 1, 5, 5}), random_layer<float>(dice, {16, 6, 5, 5}),
                      random_layer<float>(dice, {120, 400}), random_layer<float>(dice, {84, 120}),
                      random_layer<float>(dice, {10, 84})};
  // A step in the midst of training. The first would magnify the rounding of each gradient that is near zero.
  const Training state{
      weights, map_leaves([&](const Floats& weight) { return dice.normal<float>(weight.shape(), 1e-3); }, weights),
      map_leaves([&](const Floats& weight) { return dice.uniform<float>(weight.shape(), 1e-6, 1e-5); }, weights), 100};
  const Floats images = dice.uniform<float>({batch, 1, 28, 28});
  const auto loss = [](const Training& training, const Floats& x, const Tensor<int64_t>& labels) {
    return cross_entropy(training.weights, x, labels);
  };
  return task_of(loss, adam_step, state, images, dice.below({batch}, 10));
}

}  // namespace derivatives
