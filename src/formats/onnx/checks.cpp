#include "formats/onnx/checks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_set>

#include "formats/onnx/leftovers.h"
#include "ir/walk.h"
#include "ops/effects.h"

namespace clew::formats {
namespace {

using ir::Value;

/// The Gather reads the zero that the check's own text starts with, unless some elements are false. The values have no
/// say in its index, and are only there to be found again.
Value* spell_out(const ir::Builder& b, const ir::Node& node, Value* token) {
  if (ops::is_print(node)) return token;
  const ops::Effect check = ops::effect_of(node);
  const Array text = ops::to_bytes(check);
  Value* wrong = b("ReduceSum", {b.cast(b("Not", {node.inputs[0]}), DType::int64)}, {{"keepdims", int64_t{0}}});
  ir::Values terms{b("Mul", {wrong, b.integer(DType::int64, text.size())}), token};
  for (Value* value : std::span(node.inputs).subspan(1)) terms.push_back(b("Neg", {b("Size", {value})}));
  Value* zero = b("Gather", {b.constant(text), b("Max", terms)});
  // Runtimes name the node that fails.
  zero->producer->name = fmt::format("check at {}: {}", check.location, fmt::join(check.pieces, "{}"));
  return b.cast(zero, DType::int64);
}

/// Follows first inputs up through these operators. Null if the graph has others there.
Value* behind(Value* value, std::initializer_list<std::string_view> ops) {
  for (const std::string_view op : ops) {
    value = value && value->producer && value->producer->is(op) ? value->producer->input(0) : nullptr;
  }
  return value;
}

std::optional<ir::Node> check_behind(const ir::Node& gather) {
  if (!gather.is("Gather") || !gather.input(0) || !gather.input(1) || !gather.output(0)) return {};
  std::optional<ops::Effect> check = ops::effect_in(gather.inputs[0]->constant);
  const ir::Node* max = gather.inputs[1]->producer;
  if (!check || !check->is_check || !max || !max->is("Max") || max->inputs.size() != check->pieces.size() + 1)
    return {};
  ir::Values inputs{behind(max->inputs[0], {"Mul", "ReduceSum", "Cast", "Not"})};
  for (Value* term : std::span(max->inputs).subspan(2)) inputs.push_back(behind(term, {"Neg", "Size"}));
  if (std::ranges::count(inputs, nullptr) > 0) return {};
  ir::Node node = ops::effect(true, std::move(check->pieces), std::move(inputs));
  node.location = std::move(check->location);
  return node;
}

/// Takes a value away from its node.
void make_zero(Value& value, DType type) {
  value.producer = nullptr;
  value.constant = Array::from_integers(type, {}, std::array{int64_t{0}});
  value.type = value.constant.type();
}

}  // namespace

void spell_out_checks(ir::Graph& graph) { ops::chain_effects(graph, spell_out); }

void restore_checks(ir::Graph& graph) {
  ir::Values indices;
  std::unordered_set<const Value*> gathered;
  std::unordered_set<const ir::Node*> spare;
  ir::for_each_node(graph, [&](ir::Node& node) {
    if (std::optional<ir::Node> check = check_behind(node)) {
      make_zero(*node.outputs[0], DType::uint8);
      gathered.insert(node.outputs[0]);
      indices.push_back(node.inputs[1]);
      node = std::move(*check);
    } else if (node.is("Cast") && gathered.contains(node.input(0)) && node.outputs[0]->type.dtype() == DType::int64) {
      make_zero(*node.outputs[0], DType::int64);
      spare.insert(&node);
    }
  });
  if (!indices.empty()) remove_leftovers(graph, std::move(indices), std::move(spare));
}

}  // namespace clew::formats
