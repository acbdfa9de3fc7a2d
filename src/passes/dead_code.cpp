#include "passes/dead_code.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <set>

#include "ir/walk.h"
#include "ops/effects.h"

namespace clew::passes {
namespace {

using ir::Value;
using Values = boost::unordered_flat_set<const Value*>;

size_t position_of(const Value* value, const std::vector<Value*>& values) {
  return std::ranges::find(values, value) - values.begin();
}

size_t carried_count(const ir::Node& loop) { return std::max<size_t>(loop.inputs.size(), 2) - 2; }

template <class T>
void erase_at(std::vector<T>& items, size_t i) {
  items.erase(items.begin() + static_cast<std::ptrdiff_t>(i));
}

/// Follows values one by one, so that state which feeds only itself is found dead too.
class Liveness {
 public:
  explicit Liveness(const ir::Graph& root) {
    for (const Value* output : root.outputs) mark(output);
    keep_effects(root);
    while (!pending_.empty()) {
      const Value* value = pending_.back();
      pending_.pop_back();
      follow(*value);
    }
  }

  const Values& values() const { return values_; }
  bool holds(const ir::Node& node) const { return nodes_.contains(&node); }

 private:
  void mark(const Value* value) {
    if (value && !value->constant && values_.insert(value).second) pending_.push_back(value);
  }

  void follow(const Value& value) {
    if (!value.producer) {
      const auto loop = loops_.find(value.owner);
      const size_t i = loop == loops_.end() ? 0 : position_of(&value, value.owner->inputs);
      if (i >= 2) mark_loop_result(*loop->second, i - 2);
      return;
    }
    const ir::Node& node = *value.producer;
    keep(node);
    if (node.is("If")) {
      for (const ir::Region& branch : node.regions) mark(branch.graph->outputs.at(position_of(&value, node.outputs)));
    } else if (node.is("Loop")) {
      mark_loop_result(node, position_of(&value, node.outputs));
    }
  }

  /// Marks what the node needs whichever of its results are read.
  void keep(const ir::Node& node) {
    if (!nodes_.insert(&node).second) return;
    if (node.is("If")) {
      mark(node.input(0));
    } else if (node.is("Loop")) {
      const ir::Graph& body = node.region("body");
      loops_[&body] = &node;
      for (const Value* control : {node.input(0), node.input(1), body.outputs.at(0)}) mark(control);
    } else {
      for (const Value* input : node.inputs) mark(input);
      for (const ir::Region& region : node.regions) {
        for (const Value* output : region.graph->outputs) mark(output);
      }
    }
  }

  void keep_effects(const ir::Graph& graph) {
    for (const auto& node : graph.nodes) {
      if (!ops::has_effect(*node)) continue;
      keep(*node);
      for (const ir::Region& region : node->regions) keep_effects(*region.graph);
    }
  }

  void mark_loop_result(const ir::Node& loop, size_t i) {
    mark(loop.input(i + 2));
    mark(loop.region("body").outputs.at(i + 1));
  }

  Values values_;
  boost::unordered_flat_set<const ir::Node*> nodes_;
  std::unordered_map<const ir::Graph*, const ir::Node*> loops_;
  std::vector<const Value*> pending_;
};

void trim_if(ir::Node& node, const Values& live) {
  for (size_t i = node.outputs.size(); i-- > 0;) {
    if (live.contains(node.outputs[i])) continue;
    erase_at(node.outputs, i);
    for (const ir::Region& branch : node.regions) erase_at(branch.graph->outputs, i);
  }
}

void trim_loop(ir::Node& node, const Values& live) {
  ir::Graph& body = node.region("body");
  for (size_t i = node.outputs.size(); i-- > 0;) {
    const bool is_carried = i < carried_count(node);
    if (live.contains(node.outputs[i]) || (is_carried && live.contains(body.inputs[i + 2]))) continue;
    erase_at(node.outputs, i);
    erase_at(body.outputs, i + 1);
    if (!body.declared_outputs.empty()) erase_at(body.declared_outputs, i + 1);
    if (!is_carried) continue;
    erase_at(node.inputs, i + 2);
    erase_at(body.inputs, i + 2);
  }
}

void trim_optional_outputs(ir::Node& node, const Values& live) {
  if (std::ranges::all_of(node.outputs, [&](const Value* output) { return !output || live.contains(output); })) return;
  const ops::Schema* schema = ops::find_schema(node);
  if (!schema || (node.is("BatchNormalization") && node.get<int64_t>("training_mode") != 0)) return;
  const bool keeps_cache = ops::updates_cache(
      *schema, [&](size_t i) { return node.input(i); }, [&](size_t i) { return live.contains(node.output(i)); });
  for (size_t i = 0; i < std::min(node.outputs.size(), schema->outputs.size()); ++i) {
    const ops::Parameter& output = schema->outputs[i];
    const bool is_needed = output.arity != ops::Parameter::Arity::optional || (keeps_cache && output.is_cache);
    if (!is_needed && !live.contains(node.outputs[i])) node.outputs[i] = nullptr;
  }
}

void sweep(ir::Graph& root) {
  const Liveness liveness(root);
  const Values& live = liveness.values();
  std::vector<std::pair<ir::Graph*, ir::Node*>> without_results;
  ir::for_each_graph(root, [&](ir::Graph& graph) {
    std::erase_if(graph.nodes, [&](const auto& node) { return !liveness.holds(*node); });
    for (const auto& node : graph.nodes) {
      if (node->is("If")) {
        trim_if(*node, live);
      } else if (node->is("Loop")) {
        trim_loop(*node, live);
      } else {
        trim_optional_outputs(*node, live);
      }
      if (!node->regions.empty() && node->outputs.empty()) without_results.emplace_back(&graph, node.get());
    }
  });
  for (const auto& [graph, node] : without_results) ops::add_idle_result(*graph, *node);
}

}  // namespace

void remove_dead_code(ir::Model& model) {
  std::set<const ir::Graph*> called;
  for (std::vector<ir::Graph*> pending{model.graph.get()}; !pending.empty();) {
    ir::Graph& graph = *pending.back();
    pending.pop_back();
    sweep(graph);
    if (model.functions.empty()) return;
    ir::for_each_node(graph, [&](const ir::Node& node) {
      const ir::Function* function = model.function_called_by(node);
      if (function && called.insert(function->body.get()).second) pending.push_back(function->body.get());
    });
  }
  std::erase_if(model.functions, [&](const ir::Function& function) { return !called.contains(function.body.get()); });
}

}  // namespace clew::passes
