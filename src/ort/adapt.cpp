#include "ort/adapt.h"

#include <algorithm>
#include <array>

#include "ir/rewrite.h"
#include "ir/splice.h"
#include "ir/walk.h"
#include "ops/upgrade.h"
#include "ort/effects.h"

namespace clew::ort {
namespace {

using ir::Value;

void take_snapshots(ir::Graph& graph) {
  // The old array is held, so that its identity is not used again.
  std::unordered_map<const void*, std::pair<Array, Array>> snapshots;
  const auto snapshot = [&](Array& array) {
    if (!array || !array.is_borrowed()) return;
    const auto [entry, is_new] = snapshots.try_emplace(array.identity());
    if (is_new) entry->second = {array, array.snapshot()};
    array = entry->second.second;
  };
  for (Value* input : graph.inputs) snapshot(input->default_value);
  ir::for_each_use(graph, [&](Value* use) { snapshot(use->constant); });
}

void drop_spare_items(ir::Graph& graph) {
  for (Value*& input : graph.inputs) {
    if (!takes_spare_item(input->type)) continue;
    Value* sequence = std::exchange(input, graph.add_value(input->type, input->name));
    ir::Builder(graph).add({.op = "SequenceErase", .inputs = {input}, .outputs = {sequence}});
    std::rotate(graph.nodes.begin(), graph.nodes.end() - 1, graph.nodes.end());
  }
}

bool may_hold(const Value& value, int64_t number) {
  for (int64_t i = 0; value.constant && i < value.constant.size(); ++i) {
    if (value.constant.integer_at(i) == number) return true;
  }
  return !value.constant;
}

/// Appends what must come before the division, and changes its inputs or turns it into a product.
void guard_division(const ir::Builder& b, ir::Node& node) {
  const DType dtype = node.inputs[1]->type.dtype();
  if (!is_integer(dtype)) return;
  // The lowest value divided by -1 overflows, which traps too. Narrower types are divided as int.
  const bool may_overflow = is_signed(dtype) && bits_of(dtype) >= 32 && may_hold(*node.inputs[1], -1);
  if (!may_overflow && !may_hold(*node.inputs[1], 0)) return;

  const auto number = [&](int64_t value) { return b.integer(DType::int64, value); };
  Value* divisor = b.cast(node.inputs[1], DType::int64);
  const auto is = [&](int64_t value) { return b.cast(b("Equal", {divisor, number(value)}), DType::int64); };

  // Gather reports an index out of range, as the number of zeros is unless there are none.
  Value* zeros = b("ReduceSum", {is(0)}, {{"keepdims", int64_t{0}}});
  Value* offset = b("Gather", {b.list({0}), zeros});
  offset->producer->name = divisor_check_name;
  if (!may_overflow) {
    node.inputs[1] = b.cast(b("Add", {divisor, offset}), dtype);
    return;
  }
  // Divides by 1 in place of -1, and then negates the quotient, which wraps.
  Value* sign = b("Sub", {number(1), b("Mul", {is(-1), number(2)})});
  node.inputs[1] = b.cast(b("Add", {b("Mul", {divisor, sign}), offset}), dtype);
  if (node.is("Mod")) return;
  node.inputs = {b("Div", node.inputs), b.cast(sign, dtype)};
  node.op = "Mul";
}

/// In training, ONNX Runtime updates the running statistics in place, even those that are weights or inputs.
void copy_statistics(const ir::Builder& b, ir::Node& node) {
  if (node.get<int64_t>("training_mode") == 0) return;
  for (const size_t i : {3, 4}) {
    // The shape is found at run time, so that the copy is not folded into a weight again.
    node.inputs[i] = b("Expand", {node.inputs[i], b("Shape", {node.inputs[0]}, {{"start", 1}, {"end", 2}})});
  }
}

}  // namespace

ir::Model adapt(const ir::Model& model) {
  ir::Model adapted = ir::clone(model);
  ir::inline_calls(adapted);
  take_snapshots(*adapted.graph);
  ops::upgrade(adapted);
  drop_spare_items(*adapted.graph);
  ir::replace_nodes(adapted, [](const ir::Builder& b, ir::Node& node) {
    if (node.is("Div") || node.is("Mod")) guard_division(b, node);
    if (node.is("BatchNormalization")) copy_statistics(b, node);
    // ONNX Runtime's default, en_US.UTF-8, changes case in the same way but is often not installed.
    if (node.is("StringNormalizer") && !node.attribute("locale")) node.set("locale", "C.UTF-8");
    return ir::Values();
  });
  call_back_for_effects(adapted);
  return adapted;
}

}  // namespace clew::ort
