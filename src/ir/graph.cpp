#include "ir/graph.h"

#include <algorithm>
#include <unordered_set>

#include "ir/walk.h"
#include "types/fail.h"

namespace clew::ir {

Graph& Node::region(std::string_view name) const {
  const auto found = std::ranges::find(regions, name, &Region::name);
  if (found == regions.end()) fail("{} needs the graph attribute '{}'", describe(), name);
  return *found->graph;
}

const AttributeValue* Node::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  return found == attributes.end() ? nullptr : &found->value;
}

void Node::set(std::string name, AttributeValue value) {
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  if (found == attributes.end()) {
    attributes.push_back({std::move(name), std::move(value)});
  } else {
    found->value = std::move(value);
  }
}

std::string Node::describe() const {
  std::string text = domain.empty() ? op : domain + '.' + op;
  if (!name.empty()) text += fmt::format(" '{}'", name);
  if (!location.empty()) text += " at " + location;
  return text;
}

void Node::fail_attribute_type(std::string_view name) const {
  fail("{}: the attribute '{}' has the wrong type", describe(), name);
}

Value* Graph::add_value(Type type, std::string name) {
  return &values_.emplace_back(Value{.owner = this, .type = type, .name = std::move(name)});
}

Value* Graph::add_input(Type type, std::string name) { return inputs.emplace_back(add_value(type, std::move(name))); }

Value* Graph::add_constant(Array array, std::string name) {
  Value* value = add_value(array.type(), std::move(name));
  value->constant = std::move(array);
  return value;
}

Node* Graph::add_node(std::string op, std::vector<Value*> inputs, size_t outputs, std::vector<Attribute> attributes,
                      std::string domain) {
  Node* node = nodes.emplace_back(std::make_unique<Node>()).get();
  node->domain = std::move(domain);
  node->op = std::move(op);
  node->inputs = std::move(inputs);
  node->attributes = std::move(attributes);
  node->outputs.reserve(outputs);
  for (size_t i = 0; i < outputs; ++i) node->outputs.emplace_back(add_value())->producer = node;
  return node;
}

std::vector<Value*> captures(const Node& node) {
  std::vector<Value*> captured;
  std::unordered_set<const Graph*> inside;
  std::unordered_set<const Value*> seen;
  for (const Region& region : node.regions) {
    for_each_graph(*region.graph, [&](const Graph& graph) { inside.insert(&graph); });
    for_each_use(*region.graph, [&](Value* use) {
      if (!inside.contains(use->owner) && seen.insert(use).second) captured.push_back(use);
    });
  }
  return captured;
}

const Function* Model::function_called_by(const Node& node) const {
  const auto found = std::ranges::find_if(
      functions, [&](const Function& function) { return function.name == node.op && function.domain == node.domain; });
  return found == functions.end() ? nullptr : &*found;
}

std::vector<Value*> operands_of(const Node& node) {
  std::vector<Value*> operands = node.inputs;
  std::erase(operands, nullptr);
  std::ranges::copy(captures(node), std::back_inserter(operands));
  return operands;
}

}  // namespace clew::ir
