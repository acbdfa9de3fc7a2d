// Forgetting part of what is known about a graph's values.
#pragma once

#include "ir/walk.h"

namespace clew::ir {

/// Replaces the type of each input and each node's output, at any depth, by `weaken(type)`.
inline void weaken_types(Graph& root, Type (*weaken)(Type)) {
  const auto apply = [&](const std::vector<Value*>& values) {
    for (Value* value : values) {
      if (value) value->type = weaken(value->type);
    }
  };
  for_each_graph(root, [&](const Graph& graph) {
    apply(graph.inputs);
    for (const auto& node : graph.nodes) apply(node->outputs);
  });
}

}  // namespace clew::ir
