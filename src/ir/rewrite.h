// Replacing nodes, one at a time, by what a rule builds.
#pragma once

#include "ir/builder.h"

namespace clew::ir {

/// Removes a graph's nodes from `first` on, so that they can be put back with others between them.
std::vector<std::unique_ptr<Node>> take_nodes(Graph& graph, size_t first = 0);

/// Builds what stands for each of the node's outputs, and returns that: new values, constants or older ones. Or
/// returns nothing, and the node stays after what was built, with any changes that the rule made to it.
using Rule = std::function<Values(const Builder&, Node&)>;

/// Applies the rule to each node in order, and then in the regions that remain. The outputs of a node that is replaced
/// keep their names, types and readers. The graph's nodes before `first` are left alone.
void replace_nodes(Graph& graph, const Rule& rule, Builder::Infer infer = nullptr, size_t first = 0);
/// Also in the bodies of functions.
void replace_nodes(Model& model, const Rule& rule, Builder::Infer infer = nullptr);

}  // namespace clew::ir
