#include "passes/int8/rewrite.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "ir/rewrite.h"
#include "ops/infer.h"
#include "passes/dead_code.h"
#include "passes/int8/rounding.h"

namespace clew::passes {
namespace {

class Rewriter {
 public:
  Rewriter(const ir::Graph& graph, const Layers& layers, std::span<const Channels> channels, size_t spared) {
    for (size_t i = 0; i < channels.size(); ++i) {
      if (channels[i].is_usable())
        tensors_.emplace(layers.activations()[i], Tensor{channels[i], ByteGrid(channels[i])});
    }
    choose_layers(layers, spared);
    choose_stored_tensors(graph);
  }

  size_t converted() const { return layers_.size(); }

  void rewrite(const ir::Builder& op, ir::Node& node) {
    if (const auto layer = layers_.find(&node); layer != layers_.end()) return convert(op, *layer->second);
    for (ir::Value*& input : node.inputs) {
      if (stored_.contains(input)) input = rounded(op, {input}, 0);
    }
  }

 private:
  struct Tensor {
    const Channels& channels;
    ByteGrid grid;
    /// Its DequantizeLinear, once something has read that.
    ir::Value* rounded = nullptr;
  };

  void choose_layers(const Layers& layers, size_t spared) {
    std::multimap<double, const Layer*, std::greater<>> by_noise;
    for (const Layer& layer : layers.all()) {
      if (const auto input = tensors_.find(layer.input()); input != tensors_.end())
        by_noise.emplace(spared == 0 ? 0 : noise_of(layer, input->second.channels, input->second.grid), &layer);
    }
    for (const Layer* layer : by_noise | std::views::values | std::views::drop(spared)) layers_[layer->node] = layer;
  }

  /// A tensor is kept only as bytes if it comes from an int8 convolution and leads to another, or to a pool. Runtimes
  /// then fuse each node between the two. Rounding anything else would cost accuracy and gain no speed.
  void choose_stored_tensors(const ir::Graph& graph) {
    std::set<const ir::Value*> after_layer, before_layer, read_by_spared;
    const auto follows = [&](const ir::Value* value) { return after_layer.contains(value); };
    for (const auto& node : graph.nodes) {
      const bool is_converted = layers_.contains(node.get());
      if (node->is("Conv") ? is_converted : carries_bytes(*node) && std::ranges::any_of(carried_inputs(*node), follows))
        after_layer.insert(node->outputs[0]);
      if (node->is("Conv") && !is_converted) read_by_spared.insert(node->inputs[0]);
    }
    for (const auto& node : graph.nodes | std::views::reverse) {
      if (node->is("Conv") && layers_.contains(node.get())) before_layer.insert(node->inputs[0]);
      ir::Value* output = node->output(0);
      if (!follows(output)) continue;
      const auto tensor = tensors_.find({output});
      const bool is_plain = tensor != tensors_.end() && tensor->second.grid.divisors.empty();
      if (is_plain && !read_by_spared.contains(output) && (before_layer.contains(output) || is_pool(*node)))
        stored_.insert(output);
      // A clamp is rounded after, and not before, so that none of the range is spent on what it cuts off.
      if (!stored_.contains(output) || !carries_bytes(*node)) continue;
      const ir::Node* source = is_clamp(*node) ? node->inputs[0]->producer : node.get();
      if (source && carries_bytes(*source))
        before_layer.insert(carried_inputs(*source).begin(), carried_inputs(*source).end());
    }
  }

  /// `trailing` is the number of axes after the channels.
  ir::Value* rounded(const ir::Builder& op, Activation activation, size_t trailing) {
    Tensor& tensor = tensors_.at(activation);
    if (tensor.rounded) return tensor.rounded;
    ir::Value* x = activation.value;
    if (std::vector<double> factors = tensor.grid.divisors; !factors.empty()) {
      for (double& factor : factors) factor = 1 / factor;
      std::vector<int64_t> shape(1 + trailing, 1);
      shape[0] = std::ssize(factors);
      x = op("Mul", {x, op.constant(Array::from_reals(DType::float32, shape, factors))});
    }
    ir::Value *scale = op.real(DType::float32, tensor.grid.scale),
              *zero = op.integer(DType::uint8, tensor.grid.zero_point);
    return tensor.rounded = op("DequantizeLinear", {op("QuantizeLinear", {x, scale, zero}), scale, zero});
  }

  void convert(const ir::Builder& op, const Layer& layer) {
    ir::Node& node = *layer.node;
    const bool is_convolution = node.is("Conv"),
               puts_columns_first = is_convolution || node.get<int64_t>("transB") != 0;
    const Tensor& input = tensors_.at(layer.input());
    ByteWeights weights = round_weights(layer, input.channels, input.grid, puts_columns_first);
    if (is_convolution) weights.codes = weights.codes.reshaped(node.inputs[1]->constant.shape());
    // ONNX Runtime fuses a quantized Gemm wrongly if it has an alpha.
    if (const float alpha = node.get<float>("alpha", 1); alpha != 1) {
      std::vector<double> scales;
      for (const float scale : weights.scales.as<float>()) scales.push_back(scale * alpha);
      weights.scales = Array::from_reals(DType::float32, weights.scales.shape(), scales);
      std::erase_if(node.attributes, [](const Attribute& attribute) { return attribute.name == "alpha"; });
    }
    const auto dequantize = [&](ir::Value*& operand, const Array& codes, const Array& scales, int64_t axis) {
      const auto named = [&](const Array& array, const char* part) {
        return op.constant(array, operand->name.empty() ? "" : operand->name + part);
      };
      // ONNX Runtime fuses nothing without zero points.
      const Array zeros = Array::from_integers(codes.dtype(), scales.shape(), std::vector<int64_t>(scales.size()));
      operand = op("DequantizeLinear", {named(codes, ".codes"), named(scales, ".scales"), op.constant(zeros)},
                   {{"axis", axis}});
    };
    node.inputs[0] = rounded(op, layer.input(), weights.codes.rank() - 2);
    dequantize(node.inputs[1], weights.codes, weights.scales, puts_columns_first ? 0 : 1);
    if (weights.bias) dequantize(node.inputs[2], weights.bias, weights.bias_scales, 0);
  }

  std::map<Activation, Tensor> tensors_;
  std::map<const ir::Node*, const Layer*> layers_;
  /// Those that every reader takes as bytes.
  std::set<const ir::Value*> stored_;
};

}  // namespace

size_t round_to_bytes(ir::Model& model, const Layers& layers, std::span<const Channels> channels, size_t spared) {
  Rewriter rewriter(*model.graph, layers, channels, spared);
  ir::replace_nodes(*model.graph, [&](const ir::Builder& op, ir::Node& node) {
    if (&op.graph() == model.graph.get()) rewriter.rewrite(op, node);
    return ir::Values();
  });
  remove_dead_code(model);
  ops::infer(model);
  return rewriter.converted();
}

}  // namespace clew::passes
