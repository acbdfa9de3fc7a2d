// The nodes that can multiply bytes, and the tensors that can pass between them as bytes.
#pragma once

#include "passes/int8/calibration.h"
#include "quant/blocks.h"

namespace clew::passes {

/// A Conv, MatMul or Gemm of the main graph, with finite constant float weights.
struct Layer {
  ir::Node* node = nullptr;
  /// A column is a filter.
  quant::Matrix weights;
  /// Empty unless it is a constant with one entry for each column, which is added as it is.
  Array bias;
  int64_t groups = 1, taps = 1;

  Activation input() const { return {node->inputs[0], !node->is("Conv")}; }
  /// The channel of the input that a weight multiplies.
  int64_t channel(int64_t row, int64_t column) const {
    return (column / (weights.columns() / groups) * weights.inner() + row) / taps;
  }
};

class Layers {
 public:
  /// `min_size` is the fewest weights of a product. A convolution's work does not show in its weights.
  Layers(const ir::Graph& graph, int64_t min_size);

  const std::vector<Layer>& all() const { return layers_; }
  /// The inputs of the layers, and whatever follows from convolutions through `carries_bytes` alone.
  const std::vector<Activation>& activations() const { return activations_; }

 private:
  std::vector<Layer> layers_;
  std::vector<Activation> activations_;
};

/// Whether the node only limits its input's range, as rounding to bytes does too.
bool is_clamp(const ir::Node& node);
bool is_pool(const ir::Node& node);
/// Whether runtimes can give bytes for bytes at the node: it is one of those, or it joins tensors.
bool carries_bytes(const ir::Node& node);
/// The inputs of such a node that would be bytes.
std::span<ir::Value* const> carried_inputs(const ir::Node& node);

}  // namespace clew::passes
