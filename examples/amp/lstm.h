// Neural Amp Modeler's LSTM. The state is each layer's hidden vector and then its cell.
#pragma once

#include <clew/clew.h>

#include <vector>

namespace amp {

using namespace clew;

struct LstmLayer {
  /// [inputs, 4 * hidden] and [hidden, 4 * hidden]. The gates are in PyTorch's order: input, forget, cell, output.
  Tensor<float> from_input, from_hidden, bias;

  void step(const Tensor<float>& x, Tensor<float>& hidden, Tensor<float>& cell) const {
    const auto gates =
        op::Split(op::MatMul(hidden, from_hidden) + op::MatMul(x, from_input) + bias, {.num_outputs = 4});
    cell = op::Sigmoid(gates[1]) * cell + op::Sigmoid(gates[0]) * op::Tanh(gates[2]);
    hidden = op::Sigmoid(gates[3]) * op::Tanh(cell);
  }
};

struct Lstm {
  std::vector<LstmLayer> layers;
  Tensor<float> head, head_bias;

  auto operator()(const std::vector<Tensor<float>>& first, const Tensor<float>& samples) const {
    return Scan(first, samples, [&](std::vector<Tensor<float>> state, const Tensor<float>& sample) {
      Tensor<float> x = sample[new_axis];
      for (size_t i = 0; i < layers.size(); ++i) {
        layers[i].step(x, state[2 * i], state[2 * i + 1]);
        x = state[2 * i];
      }
      return ScanReturn{state, op::MatMul(x, head) + head_bias};
    });
  }
};

}  // namespace amp
