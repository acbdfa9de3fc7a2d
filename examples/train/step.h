// One step of training LeNet: shifted images, the loss, its gradient and Adam, as one function.
#pragma once

#include "mnist/lenet.h"
#include "support/training.h"

namespace train {

using namespace clew;
using mnist::Digits;
using mnist::LeNet;
using State = example::Adam<LeNet>;

inline LeNet untrained(std::mt19937& random) {
  const auto layer = [&]<class Layer>(Layer& each, const Shape& shape) {
    each = {example::random_weight(shape, random), Tensor<float>::zeros({shape[0]})};
  };
  LeNet net;
  layer(net.conv1, {6, 1, 5, 5});
  layer(net.conv2, {16, 6, 5, 5});
  layer(net.dense1, {120, 400});
  layer(net.dense2, {84, 120});
  layer(net.dense3, {10, 84});
  return net;
}

/// Moves each image by up to two pixels each way, which makes a small sample go further.
inline Tensor<uint8_t> randomly_shifted(const Tensor<uint8_t>& images) {
  const auto crop = [](const Tensor<uint8_t>& image, const Tensor<int64_t>& corner) {
    const Tensor<uint8_t> padded = np::pad(image, {{0, 0}, {2, 2}, {2, 2}});
    return np::take(np::take(padded, corner[0] + np::arange(28), 1), corner[1] + np::arange(28), 2);
  };
  const auto corners = op::RandomUniform({.high = 5, .seed = 0, .shape = {{images.shape()[0], 2}}});
  return vmap(crop)(images, op::Cast<int64_t>(corners));
}

inline Tensor<float> loss(const LeNet& net, const Digits& batch) {
  return op::SoftmaxCrossEntropyLoss(net.logits(batch.images), batch.labels).output;
}

/// Gives the next state, and the loss before the step.
inline ScanReturn<State, Tensor<float>> step(const State& state, const Digits& batch, const Tensor<float>& rate) {
  const auto [value, gradient] =
      value_and_grad(loss)(state.weights, Digits{randomly_shifted(batch.images), batch.labels});
  return {state.updated(gradient, rate), value};
}

}  // namespace train
