#include "passes/edit.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "ir/signature.h"
#include "ir/walk.h"
#include "ops/infer.h"
#include "ops/traits.h"
#include "passes/dead_code.h"
#include "passes/inline_functions.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::passes {
namespace {

using ir::Value;

/// The model's outputs and inputs come before other values of the name. Null if there is none.
Value* find_value(const ir::Model& model, std::string_view name) {
  ir::Graph& graph = *model.graph;
  if (name.empty()) return nullptr;
  const auto output = std::ranges::find(model.output_names, name);
  if (output != model.output_names.end()) return graph.outputs[output - model.output_names.begin()];
  Value* found = nullptr;
  const auto consider = [&](Value* value) {
    if (!found && value && value->name == name && (value->owner == &graph || value->constant)) found = value;
  };
  std::ranges::for_each(graph.inputs, consider);
  for (const auto& node : graph.nodes) std::ranges::for_each(node->outputs, consider);
  ir::for_each_use(graph, consider);
  return found;
}

Value& value_named(const ir::Model& model, std::string_view name) {
  Value* value = find_value(model, name);
  if (!value) fail("the model's main graph has no value named '{}'", name);
  return *value;
}

Array& array_of(Value& value) { return value.constant ? value.constant : value.default_value; }

/// Calls `visit(Value&)` for each use of a weight.
template <class Visit>
void for_each_weight(const ir::Model& model, const Visit& visit) {
  const auto consider = [&](Value* value) {
    if (array_of(*value) && !value->name.empty()) visit(*value);
  };
  for (ir::Graph* graph : ir::roots(model)) ir::for_each_use(*graph, consider);
  std::ranges::for_each(model.graph->inputs, consider);
}

/// Gives the inputs new types, and makes sure that the model can still run.
void retype_inputs(ir::Model& model, const std::function<Type(const Value&)>& new_type) {
  ir::Model edited = ir::clone(model);
  for (Value* input : edited.graph->inputs) {
    input->type = new_type(*input);
    if (input->default_value && !ir::fits(input->default_value, input->type)) {
      fail("the input '{}' cannot be {}: its default is {}", input->name, input->type.str(),
           input->default_value.type().str());
    }
  }
  ops::infer(edited);
  model = std::move(edited);
}

Type with_size(Type type, std::string_view name, int64_t size) {
  if (!type.has_rank()) return type;
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  std::ranges::replace(dims, Dim(std::string(name)), Dim(size));
  return Type::tensor(type.element(), std::move(dims));
}

/// Whether every value of type `narrow` also has type `wide`.
bool is_narrowing(Type narrow, Type wide) {
  if (!narrow || !agree_but_for_shapes(narrow, wide)) return false;
  const auto fits = [](const Dim& a, const Dim& b) { return !b.is_fixed() || a == b; };
  return !wide.has_rank() || (narrow.has_rank() && std::ranges::equal(narrow.dims(), wide.dims(), fits));
}

/// Removes the checks and prints that could only be reached from inputs which have no default.
void drop_effects_of_inputs(ir::Graph& graph) {
  std::unordered_set<const Value*> lost;
  for (const Value* input : graph.inputs) {
    if (!input->default_value) lost.insert(input);
  }
  const auto is_effect = [](const auto& node) { return node->regions.empty() && ops::has_effect(*node); };
  std::erase_if(graph.nodes, [&](const auto& node) {
    if (std::ranges::none_of(ir::operands_of(*node), [&](const Value* x) { return lost.contains(x); })) return false;
    lost.insert(node->outputs.begin(), node->outputs.end());
    for (const ir::Region& region : node->regions)
      ir::for_each_graph(*region.graph, [&](ir::Graph& inner) { std::erase_if(inner.nodes, is_effect); });
    return is_effect(node);
  });
}

}  // namespace

ir::Model cut(const ir::Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs) {
  ir::Model part = ir::clone(model);
  ir::Graph& graph = *part.graph;
  ir::ValueMap entries;
  std::vector<Value*> new_inputs;
  for (const std::string& name : inputs) {
    const Value& old = value_named(part, name);
    if (!old.type) fail("cannot cut at '{}': its type is not known", name);
    Value* input = new_inputs.emplace_back(graph.add_value(old.type, name));
    input->default_value = old.default_value;
    if (!entries.emplace(&old, input).second) fail("cannot cut at '{}' twice", name);
  }
  if (!outputs.empty()) {
    std::vector<Value*> new_outputs;
    for (const std::string& name : outputs) {
      Value* value = &value_named(part, name);
      new_outputs.push_back(value->owner == &graph ? value : graph.add_constant(value->constant, name));
    }
    graph.outputs = std::move(new_outputs);
    part.output_names.assign(outputs.begin(), outputs.end());
  }
  ir::replace_uses(graph, entries);
  if (!inputs.empty()) drop_effects_of_inputs(graph);
  remove_dead_code(part);

  std::unordered_set<const Value*> used;
  ir::for_each_use(graph, [&](const Value* use) { used.insert(use); });
  for (Value* input : graph.inputs) {
    if (!used.contains(input)) continue;
    if (!inputs.empty() && !input->default_value) {
      fail("the part that is cut out also needs the input '{}'; add it to the inputs", input->name);
    }
    new_inputs.push_back(input);
  }
  graph.inputs = std::move(new_inputs);
  return part;
}

void pin_size(ir::Model& model, std::string_view name, int64_t size) {
  std::set<std::string> names;
  for (const Value* input : model.graph->inputs) {
    for (const Dim& dim : input->type.dims()) names.insert(dim.name);
  }
  names.erase("");
  if (!names.contains(std::string(name))) {
    fail("no input has a size named '{}'; the named sizes are [{}]", name, fmt::join(names, ", "));
  }
  if (size < 0) fail("cannot pin '{}' to the negative size {}", name, size);
  retype_inputs(model, [&](const Value& input) { return with_size(input.type, name, size); });
  // Declared types may use the name where inference does not reach.
  ir::for_each_node(*model.graph, [&](const ir::Node& node) {
    for (Value* output : node.outputs) {
      if (output) output->type = with_size(output->type, name, size);
    }
  });
}

void pin_input(ir::Model& model, std::string_view input, Type type) {
  const auto found = std::ranges::find(model.graph->inputs, input, &Value::name);
  if (found == model.graph->inputs.end()) fail("the model has no input named '{}'", input);
  if (!is_narrowing(type, (*found)->type)) {
    fail("the input '{}' is {}, so it cannot become {}", input, (*found)->type.str(), type.str());
  }
  retype_inputs(model, [&](const Value& each) { return each.name == input ? type : each.type; });
}

void rename(ir::Model& model, std::string_view from, const std::string& to) {
  // `from` may be a view of the very name that changes.
  const std::string old(from);
  Value& value = value_named(model, old);
  if (old == to) return;
  if (to.empty()) fail("cannot give '{}' an empty name", old);
  if (find_value(model, to)) fail("cannot rename '{}': the model has a value named '{}' already", old, to);
  std::ranges::replace(model.output_names, old, to);
  if (value.name == old) value.name = to;
  for_each_weight(model, [&](Value& other) {
    if (other.name == old && array_of(other).identity() == array_of(value).identity()) other.name = to;
  });
}

std::vector<std::pair<std::string, Array>> weights(const ir::Model& model) {
  std::vector<std::pair<std::string, Array>> found;
  std::set<std::pair<std::string_view, const void*>> seen;
  for_each_weight(model, [&](Value& value) {
    if (seen.emplace(value.name, array_of(value).identity()).second) found.emplace_back(value.name, array_of(value));
  });
  return found;
}

Array weight(const ir::Model& model, std::string_view name) {
  Array found;
  for_each_weight(model, [&](Value& value) {
    if (value.name != name) return;
    if (found && found != array_of(value)) fail("the model has several different weights named '{}'", name);
    found = array_of(value);
  });
  if (!found) fail("the model has no weight named '{}'", name);
  return found;
}

ir::Model with_weights_as_inputs(const ir::Model& model, std::span<const std::string> names) {
  ir::Model edited = ir::clone(model);
  ir::Graph& graph = *edited.graph;
  const auto holds_weight = [&](const ir::Function& function) {
    bool found = false;
    ir::for_each_use(*function.body,
                     [&](const Value* use) { found |= use->constant && std::ranges::count(names, use->name) > 0; });
    return found;
  };
  if (std::ranges::any_of(edited.functions, holds_weight)) inline_functions(edited);
  std::vector<Value*> inputs;
  std::map<std::string_view, Value*> by_name;
  for (const std::string& name : names) {
    if (!by_name.emplace(name, inputs.emplace_back(graph.add_value(weight(edited, name).type(), name))).second)
      fail("the weight '{}' is listed twice", name);
  }
  ir::ValueMap replacements;
  for_each_weight(edited, [&](const Value& value) {
    if (const auto found = by_name.find(value.name); found != by_name.end()) replacements[&value] = found->second;
  });
  ir::replace_uses(graph, replacements);
  std::ranges::copy_if(graph.inputs, std::back_inserter(inputs),
                       [&](const Value* old) { return !replacements.contains(old); });
  graph.inputs = std::move(inputs);
  return edited;
}

void replace_weight(ir::Model& model, std::string_view name, const Array& array) {
  const Array old = weight(model, name);
  if (array.type() != old.type()) {
    fail("the weight '{}' is {}, but its replacement is {}", name, old.type().str(), array.type().str());
  }
  ir::Model edited = ir::clone(model);
  const Array snapshot = array.snapshot();
  for_each_weight(edited, [&](Value& value) {
    if (value.name == name) array_of(value) = snapshot;
  });
  // Other sizes may follow from a weight that is a shape or a list of axes.
  if (is_integer(array.dtype()) || array.rank() <= 1) {
    ops::infer(*edited.graph, 0, edited, ops::ShapeErrors::tolerate);
  }
  model = std::move(edited);
}

}  // namespace clew::passes
