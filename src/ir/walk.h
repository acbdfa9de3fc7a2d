// Visiting every graph, node or use under a graph.
#pragma once

#include <unordered_map>

#include "ir/graph.h"

namespace clew::ir {

/// Calls `visit(Graph&)` on the graph and then on the regions of its nodes, at any depth.
template <class Visit>
void for_each_graph(Graph& graph, const Visit& visit) {
  visit(graph);
  for (const auto& node : graph.nodes) {
    for (const Region& region : node->regions) for_each_graph(*region.graph, visit);
  }
}

/// Calls `visit(Node&)` on each node, before the nodes of its regions.
template <class Visit>
void for_each_node(const Graph& graph, const Visit& visit) {
  for (const auto& node : graph.nodes) {
    visit(*node);
    for (const Region& region : node->regions) for_each_node(*region.graph, visit);
  }
}

/// Calls `visit(Value*&)` on each node input that is present and each graph output, at any depth, in order.
template <class Visit>
void for_each_use(Graph& graph, const Visit& visit) {
  for (const auto& node : graph.nodes) {
    for (Value*& input : node->inputs) {
      if (input) visit(input);
    }
    for (const Region& region : node->regions) for_each_use(*region.graph, visit);
  }
  for (Value*& output : graph.outputs) visit(output);
}

/// The main graph and the bodies of the functions.
inline std::vector<Graph*> roots(const Model& model) {
  std::vector<Graph*> graphs{model.graph.get()};
  for (const Function& function : model.functions) graphs.push_back(function.body.get());
  return graphs;
}

using ValueMap = std::unordered_map<const Value*, Value*>;

/// Follows `replacements` from `value` to their end.
inline Value* resolve(const ValueMap& replacements, Value* value) {
  for (auto it = replacements.find(value); it != replacements.end(); it = replacements.find(value)) value = it->second;
  return value;
}

inline void replace_uses(Graph& graph, const ValueMap& replacements) {
  if (!replacements.empty()) for_each_use(graph, [&](Value*& use) { use = resolve(replacements, use); });
}

}  // namespace clew::ir
