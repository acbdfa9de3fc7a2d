#include "ir/splice.h"

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>

#include "ir/own_derivatives.h"
#include "ir/walk.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::ir {
namespace {

class Copier {
 public:
  using CopyType = Type (*)(Type);
  explicit Copier(CopyType copy_type = [](Type type) { return type; }) : copy_type_(copy_type) {}

  void bind(const Value* original, Value* copy) { copies_[original] = copy; }

  std::vector<Value*> copy_body(const Graph& source, Graph& target) {
    graphs_[&source] = &target;
    for (const auto& node : source.nodes) copy_node(*node, target, copy_uses(node->inputs));
    return copy_uses(source.outputs);
  }

  std::unique_ptr<Graph> copy_graph(const Graph& source) {
    auto graph = std::make_unique<Graph>();
    graph->name = source.name;
    graph->declared_inputs = source.declared_inputs;
    graph->declared_outputs = source.declared_outputs;
    graph->notes = source.notes;
    for (const Value* input : source.inputs) {
      bind(input, graph->add_input(copy_type_(input->type), input->name));
      graph->inputs.back()->default_value = input->default_value;
      graph->inputs.back()->notes = input->notes;
    }
    graph->outputs = copy_body(source, *graph);
    return graph;
  }

  Node* copy_node(const Node& node, Graph& target, std::vector<Value*> inputs) {
    Node* copy = target.add_node(node.op, std::move(inputs), 0, node.attributes, node.domain);
    copy->version = node.version;
    copy->name = node.name;
    copy->location = node.location;
    copy->notes = node.notes;
    for (const Region& region : node.regions) copy->regions.push_back({region.name, copy_graph(*region.graph)});
    for (const Value* output : node.outputs) {
      Value* value = output ? target.add_value(copy_type_(output->type), output->name) : nullptr;
      copy->outputs.push_back(value);
      if (!value) continue;
      value->producer = copy;
      value->notes = output->notes;
      bind(output, value);
    }
    return copy;
  }

  std::vector<Value*> copy_uses(std::span<Value* const> uses) {
    std::vector<Value*> copies;
    copies.reserve(uses.size());
    for (Value* use : uses) copies.push_back(use ? copy_use(*use) : nullptr);
    return copies;
  }

 private:
  /// A graph does not list its constants, so each is copied at its first use.
  Value* copy_use(Value& use) {
    Value*& copy = copies_[&use];
    if (!copy) {
      const auto owner = graphs_.find(use.owner);
      if (owner == graphs_.end()) return copy = &use;
      ensure(static_cast<bool>(use.constant), "a value is used where it is not defined");
      copy = owner->second->add_constant(use.constant, use.name);
      copy->notes = use.notes;
    }
    return copy;
  }

  CopyType copy_type_;
  boost::unordered_flat_map<const Value*, Value*> copies_;
  std::unordered_map<const Graph*, Graph*> graphs_;
};

/// Whether two graphs do the same, whatever their values are called.
class Comparison {
 public:
  bool same(const Graph& a, const Graph& b) {
    const auto same_node = [&](const auto& x, const auto& y) { return same(*x, *y); };
    return pair(a.inputs, b.inputs) && std::ranges::equal(a.nodes, b.nodes, same_node) && same(a.outputs, b.outputs);
  }

 private:
  bool same(const Node& a, const Node& b) {
    const auto same_region = [&](const Region& x, const Region& y) {
      return x.name == y.name && same(*x.graph, *y.graph);
    };
    return a.op == b.op && a.domain == b.domain && a.version == b.version && a.attributes == b.attributes &&
           same(a.inputs, b.inputs) && std::ranges::equal(a.regions, b.regions, same_region) &&
           pair(a.outputs, b.outputs);
  }

  bool same(const std::vector<Value*>& a, const std::vector<Value*>& b) {
    return std::ranges::equal(a, b, [&](const Value* x, const Value* y) {
      if (!x || !y) return x == y;
      return x->constant ? x->constant == y->constant : partners_[x] == y;
    });
  }

  bool pair(const std::vector<Value*>& a, const std::vector<Value*>& b) {
    return std::ranges::equal(a, b, [&](const Value* x, Value* y) {
      partners_[x] = y;
      return !x == !y;
    });
  }

  ValueMap partners_;
};

/// Moves the functions that copied nodes call into another model's list.
class FunctionMerger {
 public:
  FunctionMerger(const Model& source, std::vector<Function>& functions) : source_(source), functions_(functions) {}

  void redirect(Node& node) {
    if (const Function* function = source_.function_called_by(node)) node.op = merge(*function);
    for (const Region& region : node.regions) redirect(*region.graph);
  }

 private:
  void redirect(const Graph& graph) {
    for (const auto& node : graph.nodes) redirect(*node);
  }

  std::string merge(const Function& function) {
    if (const auto found = names_.find(&function); found != names_.end()) return found->second;
    std::unique_ptr<Graph> body = clone(*function.body);
    redirect(*body);
    std::string name = function.name;
    for (int attempt = 2;; ++attempt) {
      const auto taken = std::ranges::find_if(
          functions_, [&](const Function& other) { return other.domain == function.domain && other.name == name; });
      if (taken == functions_.end()) {
        functions_.push_back({function.domain, name, std::move(body)});
        break;
      }
      if (Comparison().same(*taken->body, *body)) break;
      name = fmt::format("{}_{}", function.name, attempt);
    }
    return names_[&function] = name;
  }

  const Model& source_;
  std::vector<Function>& functions_;
  std::unordered_map<const Function*, std::string> names_;
};

using Choice = bool (*)(const Node& call);

/// Appends `nodes` to `graph` with the chosen calls inlined.
void append_inlined(std::vector<std::unique_ptr<Node>> nodes, Graph& graph, const Model& model, Choice is_chosen,
                    ValueMap& results) {
  for (auto& node : nodes) {
    if (node->domain == rule_domain) continue;
    const Function* function = is_chosen(*node) ? model.function_called_by(*node) : nullptr;
    if (!function) {
      for (const Region& region : node->regions) {
        append_inlined(std::exchange(region.graph->nodes, {}), *region.graph, model, is_chosen, results);
      }
      graph.nodes.push_back(std::move(node));
      continue;
    }
    auto before = std::exchange(graph.nodes, {});
    const std::vector<Value*> outputs = splice(*function->body, graph, node->inputs);
    auto body = std::exchange(graph.nodes, std::move(before));
    ensure(node->outputs.size() <= outputs.size(), "a call has more outputs than its function");
    for (size_t i = 0; i < node->outputs.size(); ++i) {
      if (!node->outputs[i]) continue;
      results[node->outputs[i]] = outputs[i];
      if (outputs[i]->producer) outputs[i]->type = refined(outputs[i]->type, node->outputs[i]->type);
    }
    append_inlined(std::move(body), graph, model, is_chosen, results);
  }
}

void inline_in(Graph& graph, const Model& model, Choice is_chosen) {
  ValueMap results;
  append_inlined(std::exchange(graph.nodes, {}), graph, model, is_chosen, results);
  replace_uses(graph, results);
}

/// An operand of isolated nodes, as a constant if it has one.
Value* add_operand(Graph& graph, size_t i, std::span<const Type> types, std::span<const Array> constants) {
  if (i < constants.size() && constants[i]) return graph.add_constant(constants[i]);
  ensure(i < types.size(), "isolate needs a type for each input and capture");
  return graph.add_input(types[i], fmt::format("input{}", i));
}

void add_results(Model& model, const std::vector<Value*>& results) {
  for (Value* result : results) {
    if (!result) continue;
    model.output_names.push_back(fmt::format("output{}", model.graph->outputs.size()));
    model.graph->outputs.push_back(result);
  }
}

}  // namespace

void inline_calls(Model& model) {
  if (model.functions.empty()) return;
  inline_in(*model.graph, model, [](const Node& /*call*/) { return true; });
  model.functions.clear();
}

void inline_own_derivatives(Model& model) {
  const auto goes = [](const Function& function) {
    return function.domain == rule_domain || has_own_derivative({.domain = function.domain});
  };
  if (std::ranges::none_of(model.functions, goes)) return;
  inline_in(*model.graph, model, has_own_derivative);
  for (const Function& function : model.functions) {
    if (!goes(function)) inline_in(*function.body, model, has_own_derivative);
  }
  std::erase_if(model.functions, goes);
}

Node& copy_node(const Node& node, Graph& target) { return *Copier().copy_node(node, target, node.inputs); }

std::vector<Value*> splice(const Graph& source, Graph& target, std::span<Value* const> arguments) {
  if (arguments.size() > source.inputs.size()) {
    fail("the model takes {} inputs, but {} were given", source.inputs.size(), arguments.size());
  }
  Copier copier(without_size_names);
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    const Value* input = source.inputs[i];
    Value* argument = i < arguments.size() ? arguments[i] : nullptr;
    if (!argument && !input->default_value) fail("the input '{}' was not given and has no default", input->name);
    copier.bind(input, argument ? argument : target.add_constant(input->default_value, input->name));
  }
  return copier.copy_body(source, target);
}

std::vector<Value*> splice(const Model& source, Graph& target, std::span<Value* const> arguments,
                           std::vector<Function>& functions) {
  const size_t first = target.nodes.size();
  std::vector<Value*> outputs = splice(*source.graph, target, arguments);
  FunctionMerger merger(source, functions);
  for (size_t i = first; i < target.nodes.size(); ++i) merger.redirect(*target.nodes[i]);
  return outputs;
}

std::unique_ptr<Graph> clone(const Graph& graph) { return Copier().copy_graph(graph); }

Model clone(const Model& model) {
  Model copy{.graph = clone(*model.graph),
             .output_names = model.output_names,
             .doc = model.doc,
             .metadata = model.metadata,
             .domain = model.domain,
             .version = model.version,
             .producer = model.producer};
  for (const Function& function : model.functions) {
    copy.functions.push_back({function.domain, function.name, clone(*function.body)});
  }
  return copy;
}

Model isolate(const Node& node, std::span<const Type> types, std::span<const Array> constants) {
  Model model;
  Graph& graph = *model.graph;
  size_t count = 0;
  const auto next_operand = [&] { return add_operand(graph, count++, types, constants); };
  std::vector<Value*> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) inputs.push_back(input ? next_operand() : nullptr);
  // The old sizes came from the old inputs, and the new ones may be more general.
  Copier copier(without_shapes);
  for (const Value* captured : captures(node)) copier.bind(captured, next_operand());
  add_results(model, copier.copy_node(node, graph, std::move(inputs))->outputs);
  return model;
}

Model isolate(std::span<const Node* const> nodes, std::span<Value* const> operands, std::span<Value* const> results,
              std::span<const Type> types, std::span<const Array> constants) {
  Model model;
  Copier copier;
  for (size_t i = 0; i < operands.size(); ++i) copier.bind(operands[i], add_operand(*model.graph, i, types, constants));
  for (const Node* node : nodes) copier.copy_node(*node, *model.graph, copier.copy_uses(node->inputs));
  add_results(model, copier.copy_uses(results));
  return model;
}

}  // namespace clew::ir
