#include "passes/nan_checks.h"

#include <fmt/format.h>

#include <cmath>

#include "ops/effects.h"
#include "ops/infer.h"
#include "passes/dead_code.h"
#include "passes/inline_functions.h"

namespace clew::passes {
namespace {

using ir::Value;

/// Narrower reals are codes in storage, and are checked when a node widens them.
bool may_be_nan(const Value* value) {
  if (!value || !value->type.is_tensor() || !is_real(value->type.dtype()) || bits_of(value->type.dtype()) < 16)
    return false;
  for (int64_t i = 0; value->constant && i < value->constant.size(); ++i) {
    if (std::isnan(value->constant.real_at(i))) return true;
  }
  return !value->constant;
}

std::string quoted(std::string_view before, const std::string& name) {
  return name.empty() ? "" : fmt::format("{}'{}'", before, name);
}

class NanChecks {
 public:
  explicit NanChecks(const ir::Graph& main) : main_(main) {}

  /// `trip` counts those of the innermost Loop, if there is one.
  void add_to(ir::Graph& graph, Value* trip) const {
    for (auto& owner : std::exchange(graph.nodes, {})) {
      const ir::Node& node = *graph.nodes.emplace_back(std::move(owner));
      for (const ir::Region& region : node.regions)
        add_to(*region.graph, node.is("Loop") ? region.graph->inputs[0] : trip);
      for (Value* result : node.outputs) {
        if (may_be_nan(result)) add_after(ir::Builder(graph, ops::infer, node.location), node, result, trip);
      }
    }
  }

 private:
  std::string source_text(const Value& value) const {
    if (value.constant) return value.name.empty() ? "a constant" : quoted("the constant ", value.name);
    return value.owner == &main_ ? "the input" + quoted(" ", value.name) : "an input or a constant of its loop";
  }

  void add_after(const ir::Builder& b, const ir::Node& node, Value* result, Value* trip) const {
    const auto check = [&](const ir::Builder& at, Value* value, const std::string& cause) {
      const std::string text = node.op + quoted(" ", node.name) + " gives NaN" + quoted(" in ", result->name);
      Value* has_none = at("Not", {at("IsNaN", {value})});
      at.add(trip ? ops::effect(true, {text + " on trip ", cause}, {has_none, trip})
                  : ops::effect(true, {text + cause}, {has_none}));
    };
    // What other nodes gave has been checked, so a NaN can only have come in by these.
    ir::Values sources = ir::operands_of(node);
    std::erase_if(sources, [](const Value* operand) { return operand->producer || !may_be_nan(operand); });
    if (sources.empty()) return check(b, result, "");

    const auto blame = [&](const ir::Builder& inside) {
      for (Value* source : sources)
        check(inside, source, fmt::format(", and {} has one already", source_text(*source)));
      check(inside, result, "");
      return ir::Values();
    };
    Value* any = b("ReduceMax", {b.cast(b("IsNaN", {result}), DType::int32)}, {{"keepdims", int64_t{0}}});
    b.branch(b("Greater", {any, b.integer(DType::int32, 0)}), blame, [](const ir::Builder&) { return ir::Values(); });
  }

  const ir::Graph& main_;
};

}  // namespace

void add_nan_checks(ir::Model& model) {
  inline_functions(model);
  remove_dead_code(model);
  NanChecks(*model.graph).add_to(*model.graph, nullptr);
}

}  // namespace clew::passes
