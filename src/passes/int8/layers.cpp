#include "passes/int8/layers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "passes/weight_operand.h"

namespace clew::passes {
namespace {

bool is_finite_floats(const Array& array) {
  return array && array.dtype() == DType::float32 && array.size() > 0 &&
         std::ranges::all_of(array.as<float>(), [](float value) { return std::isfinite(value); });
}

std::optional<Layer> layer_of(ir::Node& node, int64_t min_size) {
  const Operand operand = node.is("Conv") ? Operand{node.inputs[1], true} : weights_of(node);
  if (!operand.value || node.is("Gather") || node.inputs[0]->constant || !is_finite_floats(operand.value->constant))
    return std::nullopt;
  Layer layer{&node, {operand.value->constant, operand.is_transposed}};
  Array& weights = layer.weights.array;
  if (node.is("Conv")) {
    if (weights.rank() < 3) return std::nullopt;
    const int64_t filters = weights.shape()[0];
    layer.groups = node.get<int64_t>("group", 1);
    layer.taps = weights.size() / (filters * weights.shape()[1]);
    weights = weights.reshaped(std::array{filters, weights.size() / filters});
  } else if (weights.rank() != 2 || weights.size() < min_size || node.get<int64_t>("transA") != 0 ||
             node.get<float>("alpha", 1) <= 0) {
    return std::nullopt;
  }
  const Array bias = node.input(2) ? node.inputs[2]->constant : Array();
  if (is_finite_floats(bias) && bias.rank() == 1 && bias.size() == layer.weights.columns() &&
      node.get<float>("alpha", 1) == 1 && node.get<float>("beta", 1) == 1)
    layer.bias = bias;
  return layer;
}

}  // namespace

Layers::Layers(const ir::Graph& graph, int64_t min_size) {
  std::set<Activation> listed;
  const auto list = [&](Activation activation) {
    if (listed.insert(activation).second) activations_.push_back(activation);
  };
  const auto is_listed = [&](ir::Value* value) { return listed.contains({value}); };
  for (const auto& node : graph.nodes) {
    if (const std::optional<Layer> layer = layer_of(*node, min_size)) {
      list(layers_.emplace_back(*layer).input());
      if (node->is("Conv")) list({node->outputs[0]});
    } else if (carries_bytes(*node) && std::ranges::all_of(carried_inputs(*node), is_listed)) {
      list({node->outputs[0]});
    }
  }
}

bool is_clamp(const ir::Node& node) { return node.is("Relu") || node.is("Clip"); }

bool is_pool(const ir::Node& node) {
  return node.is("MaxPool") || node.is("AveragePool") || node.is("GlobalAveragePool");
}

bool carries_bytes(const ir::Node& node) {
  return node.output(0) && (is_clamp(node) || is_pool(node) || node.is("Add") || node.is("Concat"));
}

std::span<ir::Value* const> carried_inputs(const ir::Node& node) {
  return std::span(node.inputs).first(node.is("Clip") ? 1 : node.inputs.size());
}

}  // namespace clew::passes
