#include "transforms/derivatives/activity.h"

#include <algorithm>

#include "ir/rewrite.h"
#include "transforms/control.h"
#include "transforms/definitions/definitions.h"
#include "transforms/steadiness.h"
#include "types/fail.h"

namespace clew::transforms {
namespace {

using Set = std::unordered_set<const ir::Value*>;

/// Their integers stand for reals. Taking the derivative for 0, as that of a Cast, would pass for a right result.
constexpr std::string_view kQuantizers = "QuantizeLinear DynamicQuantizeLinear Encode";

/// An unknown type may be real.
bool holds_reals(Type type) {
  while (type && !type.is_tensor()) type = type.kind() == Type::Kind::primitive ? Type::tensor(type) : type.element();
  return !type || is_real(type.dtype());
}

class Dependencies {
 public:
  explicit Dependencies(std::span<const std::unique_ptr<ir::Node>> nodes) { add(nodes); }

  Set after(const Terms& sources) const { return reached(readers_, sources); }
  Set before(const Terms& results) const { return reached(operands_, results); }

 private:
  using Edges = std::unordered_multimap<const ir::Value*, const ir::Value*>;

  static Set reached(const Edges& edges, const Terms& starts) {
    Set found;
    std::vector<const ir::Value*> pending;
    for (const Term start : starts) {
      if (start && holds_reals(start.type())) pending.push_back(start.value());
    }
    while (!pending.empty()) {
      const ir::Value* value = pending.back();
      pending.pop_back();
      if (!found.insert(value).second) continue;
      for (auto [edge, end] = edges.equal_range(value); edge != end; ++edge) pending.push_back(edge->second);
    }
    return found;
  }

  void link(Term from, Term to) {
    if (!from || !to) return;
    readers_.emplace(from.value(), to.value());
    operands_.emplace(to.value(), from.value());
  }

  void add(std::span<const std::unique_ptr<ir::Node>> nodes) {
    for (const auto& node : nodes) {
      if (node->is("Loop")) {
        add_loop(Loop(*node));
      } else if (node->is("If")) {
        add_branches(*node);
      } else {
        add_operator(*node);
      }
    }
  }

  void add_loop(const Loop& loop) {
    add(loop.body.nodes);
    for (size_t i = 0; i < loop.results(); ++i) {
      link(loop.next(i), loop.result(i));
      if (i >= loop.carried()) continue;
      link(loop.initial(i), loop.result(i));
      for (const Term value : {loop.initial(i), loop.next(i)}) link(value, loop.state(i));
    }
  }

  void add_branches(const ir::Node& node) {
    for (const ir::Region& branch : node.regions) {
      add(branch.graph->nodes);
      for (size_t i = 0; i < node.outputs.size(); ++i) link(branch.graph->outputs[i], node.outputs[i]);
    }
  }

  void add_operator(const ir::Node& node) {
    if (const Derivative* rule = derivative_of(node); rule && !rule->forward) return;
    const bool quantizes = ops::lists(kQuantizers, node.op);
    for (const Term input : node.is("CastLike") ? part(node.inputs, 0, 1) : ir::operands_of(node)) {
      for (const Term output : node.outputs) {
        if (output && !is_measure(node) && (quantizes || holds_reals(output.type()) || !holds_reals(input.type())))
          link(input, output);
      }
    }
  }

  Edges readers_, operands_;
};

std::string name_of_input(const ir::Node& node, size_t i) {
  const ops::Schema* schema = ops::find_schema(node);
  return schema ? ops::parameter_at(schema->inputs, i)->name : std::to_string(i);
}

}  // namespace

Activity::Activity(size_t first, const Terms& sources, const Terms& results) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    simplify_control(first);
    hoist_invariants(first);
    const Dependencies dependencies(std::span(current_graph().nodes).subspan(first));
    active_ = dependencies.after(sources);
    const Set needed = dependencies.before(results);
    std::erase_if(active_, [&](const ir::Value* value) { return !needed.contains(value); });

    const auto define = [&](ir::Node& node) -> Terms {
      if (const Derivative* rule = derivative_of(node)) {
        for (size_t i = 0; i < node.inputs.size(); ++i) {
          if ((*this)(node.inputs[i]) && !has(rule->inputs, i) && holds_reals(node.inputs[i]->type))
            fail("there is no derivative by its input '{}'", name_of_input(node, i));
        }
        return {};
      }
      const Terms defined = ops::lists(kQuantizers, node.op) ? Terms() : write_definition(node);
      if (defined.empty())
        fail("it has no rule: give it one with custom_jvp, or pass its inputs through stop_gradient");
      retire_regions(node);
      has_changed = true;
      return defined;
    };
    const auto rule = [&](const ir::Builder& b, ir::Node& node) {
      if (!(*this)(node) || node.is("If") || node.is("Loop")) return ir::Values();
      const Writing writing(b.graph());
      Terms defined;
      for_node(node, kCannotDifferentiate, [&] { defined = define(node); });
      return values_of(defined);
    };
    ir::replace_nodes(current_graph(), rule, nullptr, first);
  }
}

bool Activity::operator()(const ir::Node& node) const {
  return std::ranges::any_of(node.outputs, [&](const ir::Value* output) { return active_.contains(output); });
}

}  // namespace clew::transforms
