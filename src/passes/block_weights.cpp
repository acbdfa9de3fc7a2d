#include "passes/block_weights.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "clew/error.h"
#include "ir/rewrite.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/traits.h"
#include "passes/dead_code.h"

namespace clew::passes {
namespace {

using Ints = std::vector<int64_t>;

/// The right operand of a product, seen through transposes.
struct Operand {
  const ir::Value* value = nullptr;
  bool is_transposed = false;
};

bool is_transpose(const ir::Node* node) {
  return node && node->is("Transpose") && node->get<Ints>("perm", {1, 0}) == Ints{1, 0};
}

Operand weights_of(const ir::Node& node) {
  if (!node.is("MatMul") && !node.is("Gemm")) return {};
  Operand operand{node.inputs[1], node.get<int64_t>("transB") != 0};
  while (is_transpose(operand.value->producer)) operand = {operand.value->producer->inputs[0], !operand.is_transposed};
  return operand;
}

ir::Value* multiply(const ir::Builder& op, const ir::Node& node, const quant::Blocks& blocks) {
  const auto scaled = [&](ir::Value* x, const char* factor) {
    const float value = node.get<float>(factor, 1);
    return value == 1 ? x : op("Mul", {x, op.real(blocks.scales.dtype(), value)});
  };
  ir::Value* x = node.get<int64_t>("transA") == 0 ? node.inputs[0] : op("Transpose", {node.inputs[0]});
  // In 16 bits, a product may only fit once it is scaled down.
  const bool scales_first = std::abs(node.get<float>("alpha", 1)) < 1;
  ir::Value* product = quant::multiply(op, scales_first ? scaled(x, "alpha") : x, blocks, weights_of(node).value->name);
  if (!scales_first) product = scaled(product, "alpha");
  return node.input(2) && node.get<float>("beta", 1) != 0 ? op("Add", {product, scaled(node.inputs[2], "beta")})
                                                          : product;
}

/// Calls `convert` once for each matrix and way round, as `key_of` tells them apart.
size_t replace_products(ir::Model& model, const std::function<const void*(const ir::Value&)>& key_of,
                        const std::function<std::optional<quant::Blocks>(const Operand&)>& convert) {
  std::map<std::pair<const void*, bool>, std::optional<quant::Blocks>> converted;
  ir::replace_nodes(model, [&](const ir::Builder& op, const ir::Node& node) -> ir::Values {
    const Operand operand = weights_of(node);
    const void* key = operand.value ? key_of(*operand.value) : nullptr;
    if (!key) return {};
    const auto [entry, is_new] = converted.try_emplace({key, operand.is_transposed});
    if (is_new) entry->second = convert(operand);
    return entry->second ? ir::Values{multiply(op, node, *entry->second)} : ir::Values();
  });
  const size_t count = std::ranges::count_if(converted, [](const auto& entry) { return entry.second.has_value(); });
  if (count == 0) return 0;
  remove_dead_code(model);
  ops::infer(model);
  return count;
}

/// Empty unless the value follows from constants alone.
Array evaluated(const ir::Value* value, const Evaluator& evaluate, std::map<const ir::Value*, Array>& known) {
  if (!value || value->constant) return value ? value->constant : Array();
  const ir::Node* node = value->producer;
  // No unpacking takes more steps than this, and the limit bounds the recursion.
  if (!node || !ops::is_pure(*node) || node->outputs.size() != 1 || known.size() > 64) return {};
  if (const auto [entry, is_new] = known.try_emplace(value); !is_new) return entry->second;
  std::vector<Datum> inputs, outputs(1);
  for (const ir::Value* input : node->inputs) {
    const Array array = evaluated(input, evaluate, known);
    if (input && !array) return {};
    inputs.emplace_back(array);
  }
  evaluate(*node, inputs, outputs);
  return known[value] = outputs[0].array();
}

std::optional<quant::Blocks> adopt(const Operand& operand, const Evaluator& evaluate) {
  const ir::Node& node = *operand.value->producer;
  const auto block = node.get<int64_t>("block_size"), axis = ops::attribute<int64_t>(node, "axis");
  if (!quant::is_block_size(block) || (axis + 2) % 2 != (operand.is_transposed ? 1 : 0)) return std::nullopt;
  std::map<const ir::Value*, Array> known;
  const auto matrix = [&](size_t input) {
    return quant::Matrix{evaluated(node.input(input), evaluate, known), operand.is_transposed};
  };
  const quant::Matrix digits = matrix(0), scales = matrix(1), zero_points = matrix(2);
  const auto has_block_shape = [&](const quant::Matrix& given) {
    return given.array && given.array.rank() == 2 && given.columns() == digits.columns() &&
           given.inner() == (digits.inner() + block - 1) / block;
  };
  if (!digits.array || digits.array.rank() != 2 || digits.array.size() == 0 || !is_integer(digits.array.dtype()) ||
      bits_of(digits.array.dtype()) > 8 || !has_block_shape(scales) ||
      (node.input(2) && !has_block_shape(zero_points)) || !quant::is_scale_type(scales.array.dtype()) ||
      scales.array.dtype() != operand.value->type.dtype()) {
    return std::nullopt;
  }
  return quant::blocks_from(digits, scales, zero_points, block);
}

}  // namespace

std::vector<quant::Matrix> product_weights(const ir::Model& model, int64_t min_size) {
  // A matrix that anything else reads would stay in the model beside its blocks.
  std::set<const void*> read_otherwise;
  const auto note = [&](const ir::Value* value) {
    while (value && is_transpose(value->producer)) value = value->producer->inputs[0];
    if (value && value->constant) read_otherwise.insert(value->constant.identity());
  };
  ir::for_each_graph(*model.graph, [&](const ir::Graph& graph) { std::ranges::for_each(graph.outputs, note); });
  std::vector<quant::Matrix> matrices;
  std::set<std::pair<const void*, bool>> seen;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    const auto [value, is_transposed] = weights_of(node);
    for (size_t i = 0; i < node.inputs.size() && !is_transpose(&node); ++i) {
      if (!value || i != 1) note(node.inputs[i]);
    }
    const Array array = value ? value->constant : Array();
    if (array && array.rank() == 2 && array.size() >= std::max<int64_t>(min_size, 1) &&
        quant::is_scale_type(array.dtype()) && seen.emplace(array.identity(), is_transposed).second) {
      matrices.push_back({array, is_transposed});
    }
  });
  std::erase_if(matrices,
                [&](const quant::Matrix& matrix) { return read_otherwise.contains(matrix.array.identity()); });
  return matrices;
}

size_t quantize_weights(ir::Model& model, int64_t min_size,
                        const std::function<std::optional<quant::Blocks>(const quant::Matrix&)>& convert) {
  std::set<const void*> chosen;
  for (const quant::Matrix& matrix : product_weights(model, min_size)) chosen.insert(matrix.array.identity());
  const auto key_of = [&](const ir::Value& value) {
    return value.constant && chosen.contains(value.constant.identity()) ? value.constant.identity() : nullptr;
  };
  return replace_products(
      model, key_of, [&](const Operand& operand) { return convert({operand.value->constant, operand.is_transposed}); });
}

void adopt_block_weights(ir::Model& model, const Evaluator& evaluate) {
  const auto key_of = [](const ir::Value& value) {
    return value.producer && value.producer->is("DequantizeLinear") ? &value : nullptr;
  };
  replace_products(model, key_of, [&](const Operand& operand) -> std::optional<quant::Blocks> {
    try {
      return adopt(operand, evaluate);
    } catch (const Error&) {
      // A node that cannot be evaluated here reports that itself, if it ever runs.
      return std::nullopt;
    }
  });
}

}  // namespace clew::passes
