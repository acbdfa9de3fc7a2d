#include "passes/block_weights.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "clew/error.h"
#include "ir/rewrite.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/traits.h"
#include "passes/dead_code.h"
#include "passes/weight_operand.h"

namespace clew::passes {
namespace {

using Ints = std::vector<int64_t>;

ir::Value* look_up(const ir::Builder& op, const ir::Node& node, const quant::Blocks& blocks) {
  ir::Value* rows =
      quant::look_up(op, blocks, quant::operands_of(op, node.inputs[1], blocks, weights_of(node).value->name));
  return blocks.scales.dtype() == DType::float32 ? rows : op.cast(rows, blocks.scales.dtype());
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
size_t replace_readers(ir::Model& model, const std::function<const void*(const ir::Value&)>& key_of,
                       const std::function<std::optional<quant::Blocks>(const Operand&)>& convert) {
  std::map<std::pair<const void*, bool>, std::optional<quant::Blocks>> converted;
  ir::replace_nodes(model, [&](const ir::Builder& op, const ir::Node& node) -> ir::Values {
    const Operand operand = weights_of(node);
    const void* key = operand.value ? key_of(*operand.value) : nullptr;
    if (!key) return {};
    const auto [entry, is_new] = converted.try_emplace({key, operand.is_transposed});
    if (is_new) entry->second = convert(operand);
    return entry->second ? ir::Values{(node.is("Gather") ? look_up : multiply)(op, node, *entry->second)}
                         : ir::Values();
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

/// What a standard form of blocks is made of, each as a matrix that lies as the weights do.
struct Parts {
  Array digits, scales, zero_points;
  int64_t block = 0;
};

/// The input of the value's producer, if that is `op`.
const ir::Value* input_of(const ir::Value* value, std::string_view op, size_t input = 0) {
  return value && value->producer && value->producer->is(op) ? value->producer->input(input) : nullptr;
}

/// The Mul in Reshape(Mul(Sub(Cast(digits), zero points), scales)), which `quant::as_arithmetic` writes. Null if the
/// weights come from elsewhere.
const ir::Value* scaled_levels(const ir::Value* weights) {
  const ir::Value* floats = input_of(weights, "Cast");
  const ir::Value* scaled = input_of(floats ? floats : weights, "Reshape");
  return input_of(input_of(input_of(scaled, "Mul"), "Sub"), "Cast") ? scaled : nullptr;
}

using Evaluate = std::function<Array(const ir::Value*)>;

Parts parts_of_arithmetic(const ir::Value& weights, const Evaluate& evaluate) {
  const ir::Value *scaled = scaled_levels(&weights), *levels = input_of(scaled, "Mul");
  const Array digits = evaluate(input_of(input_of(levels, "Sub"), "Cast")),
              zeros = evaluate(input_of(levels, "Sub", 1)), scales = evaluate(input_of(scaled, "Mul", 1));
  if (!digits || !zeros || !scales || digits.rank() != 3 || scales.dtype() != DType::float32) return {};
  const int64_t columns = digits.shape()[0], count = digits.shape()[1], block = digits.shape()[2];
  const auto is_per_block = [&](const Array& x) { return std::ranges::equal(x.shape(), Ints{columns, count, 1}); };
  const DType type = weights.type.dtype();
  if (weights.type != Type::tensor(type, {columns, count * block}) || !quant::is_scale_type(type) ||
      !is_per_block(scales) || (zeros.rank() != 0 && !is_per_block(zeros)))
    return {};
  // Nothing may change as the scales take the weights' type, and the zero points the digits'.
  const auto exactly_as = [&](const Array& x, DType to) {
    std::vector<double> values(columns * count);
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = x.real_at(i % x.size());
    const Array result = Array::from_reals(to, std::array{columns, count}, values);
    const auto is_kept = [&](int64_t i) { return result.real_at(i) == values[i]; };
    return std::ranges::all_of(std::views::iota(int64_t{0}, result.size()), is_kept) ? result : Array();
  };
  const Array zero_points = exactly_as(zeros, digits.dtype());
  if (!zero_points) return {};
  return {digits.reshaped(std::array{columns, count * block}), exactly_as(scales, type), zero_points, block};
}

Parts parts_of(const Operand& operand, const Evaluate& evaluate) {
  const ir::Node& node = *operand.value->producer;
  if (!node.is("DequantizeLinear"))
    return operand.is_transposed ? parts_of_arithmetic(*operand.value, evaluate) : Parts();
  const auto block = node.get<int64_t>("block_size"), axis = ops::attribute<int64_t>(node, "axis");
  if (!quant::is_block_size(block) || (axis + 2) % 2 != (operand.is_transposed ? 1 : 0)) return {};
  const Array zero_points = evaluate(node.input(2));
  return node.input(2) && !zero_points ? Parts()
                                       : Parts{evaluate(node.input(0)), evaluate(node.input(1)), zero_points, block};
}

std::optional<quant::Blocks> adopt(const Operand& operand, const Evaluator& evaluate) {
  std::map<const ir::Value*, Array> known;
  const Parts parts = parts_of(operand, [&](const ir::Value* value) { return evaluated(value, evaluate, known); });
  const int64_t block = parts.block;
  if (!quant::is_block_size(block)) return std::nullopt;
  const quant::Matrix digits{parts.digits, operand.is_transposed}, scales{parts.scales, operand.is_transposed},
      zero_points{parts.zero_points, operand.is_transposed};
  const auto has_block_shape = [&](const quant::Matrix& given) {
    return given.array && given.array.rank() == 2 && given.columns() == digits.columns() &&
           given.inner() == (digits.inner() + block - 1) / block;
  };
  if (!digits.array || digits.array.rank() != 2 || digits.array.size() == 0 || !is_integer(digits.array.dtype()) ||
      bits_of(digits.array.dtype()) > 8 || !has_block_shape(scales) ||
      (zero_points.array && !has_block_shape(zero_points)) || !quant::is_scale_type(scales.array.dtype()) ||
      scales.array.dtype() != operand.value->type.dtype()) {
    return std::nullopt;
  }
  return quant::blocks_from(digits, scales, zero_points, block);
}

/// Such a table holds ids or flags, which have to stay exact.
bool has_whole_numbers(const Array& table) {
  for (int64_t i = 0; i < table.size(); ++i) {
    if (table.real_at(i) != std::round(table.real_at(i))) return false;
  }
  return true;
}

/// Exporters often write a tied table twice, once each way round.
bool are_twins(const quant::Matrix& a, const quant::Matrix& b) {
  if (a.inner() != b.inner() || a.columns() != b.columns() || a.array.dtype() != b.array.dtype()) return false;
  std::vector<float> first(a.inner()), second(a.inner());
  return std::ranges::all_of(std::views::iota(int64_t{0}, a.columns()), [&](int64_t column) {
    a.read_column(0, column, first);
    b.read_column(0, column, second);
    return first == second;
  });
}

}  // namespace

std::vector<WeightMatrix> weight_matrices(const ir::Model& model, int64_t min_size) {
  // A matrix that anything else reads would stay in the model beside its blocks.
  std::set<const void*> read_otherwise;
  const auto note = [&](const ir::Value* value) {
    while (value && is_transpose(value->producer)) value = value->producer->inputs[0];
    if (value && value->constant) read_otherwise.insert(value->constant.identity());
  };
  ir::for_each_graph(*model.graph, [&](const ir::Graph& graph) { std::ranges::for_each(graph.outputs, note); });
  std::vector<WeightMatrix> matrices;
  std::map<std::pair<const void*, bool>, size_t> seen;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    const auto [value, is_transposed, position] = weights_of(node);
    for (size_t i = 0; i < node.inputs.size() && !is_transpose(&node); ++i) {
      if (!value || i != position) note(node.inputs[i]);
    }
    const Array array = value ? value->constant : Array();
    if (!array || array.rank() != 2 || array.size() < std::max<int64_t>(min_size, 1) ||
        !quant::is_scale_type(array.dtype()))
      return;
    const auto [entry, is_new] = seen.try_emplace({array.identity(), is_transposed}, matrices.size());
    if (is_new) matrices.push_back({{array, is_transposed}});
    if (!node.is("Gather")) matrices[entry->second].is_multiplied = true;
  });
  std::erase_if(matrices, [&](const WeightMatrix& matrix) { return read_otherwise.contains(matrix.array.identity()); });
  for (WeightMatrix& table : matrices) {
    const auto is_tied = [&](const WeightMatrix& other) { return other.is_multiplied && are_twins(table, other); };
    table.is_multiplied = table.is_multiplied || std::ranges::any_of(matrices, is_tied);
  }
  std::erase_if(matrices,
                [](const WeightMatrix& table) { return !table.is_multiplied && has_whole_numbers(table.array); });
  return matrices;
}

size_t quantize_weights(ir::Model& model, std::span<const WeightMatrix> matrices,
                        const std::function<std::optional<quant::Blocks>(const WeightMatrix&)>& convert) {
  const auto key_of = [](const ir::Value& value) { return value.constant.identity(); };
  std::vector<std::pair<quant::Matrix, std::optional<quant::Blocks>>> done;
  return replace_readers(model, key_of, [&](const Operand& operand) -> std::optional<quant::Blocks> {
    const auto chosen = std::ranges::find_if(matrices, [&](const WeightMatrix& matrix) {
      return matrix.array.identity() == key_of(*operand.value) && matrix.is_transposed == operand.is_transposed;
    });
    if (chosen == matrices.end()) return std::nullopt;
    const auto twin = std::ranges::find_if(done, [&](const auto& entry) { return are_twins(entry.first, *chosen); });
    return twin != done.end() ? twin->second : done.emplace_back(*chosen, convert(*chosen)).second;
  });
}

void standardize_block_products(ir::Model& model, bool replaces_all) {
  // DequantizeLinear needs the digits in another order, which would store a tied table twice.
  std::set<const void*> looked_up;
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    if (node.is("Gather")) looked_up.insert(node.inputs[0]->constant.identity());
  });
  quant::Derived derived;
  ir::replace_nodes(model, [&](const ir::Builder& op, const ir::Node& node) -> ir::Values {
    if (!quant::has_standard_form(node) || !(replaces_all || quant::is_slow_on_ort(node))) return {};
    const bool is_tied = looked_up.contains(node.inputs[1]->constant.identity());
    ir::Value* fused = is_tied ? nullptr : quant::as_dequantize_linear(op, node, derived);
    return {fused ? fused : quant::as_arithmetic(op, node, derived)};
  });
  ops::infer(model);
}

void adopt_block_weights(ir::Model& model, const Evaluator& evaluate) {
  const auto key_of = [](const ir::Value& value) {
    return input_of(&value, "DequantizeLinear") || scaled_levels(&value) ? &value : nullptr;
  };
  replace_readers(model, key_of, [&](const Operand& operand) -> std::optional<quant::Blocks> {
    try {
      return adopt(operand, evaluate);
    } catch (const Error&) {
      // A node that cannot be evaluated here reports that itself, if it ever runs.
      return std::nullopt;
    }
  });
}

}  // namespace clew::passes
