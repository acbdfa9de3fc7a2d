// Copying the nodes of one graph into another.
#pragma once

#include <span>
#include <vector>

#include "ir/graph.h"

namespace clew::ir {

/// Appends a copy of `source`'s nodes to `target`, reading `arguments` in place of its inputs, and gives the values
/// that stand for its outputs. A null or missing argument takes the input's default. Values of graphs around `source`
/// are read as they are. The copies lose their named sizes, which mean nothing in `target`; `ops::infer` finds them
/// again.
std::vector<Value*> splice(const Graph& source, Graph& target, std::span<Value* const> arguments);

/// The same for a model's main graph. Its functions join `functions`, under new names where different ones clash.
std::vector<Value*> splice(const Model& source, Graph& target, std::span<Value* const> arguments,
                           std::vector<Function>& functions);

/// Appends a copy of a node and its regions, which reads the same values.
Node& copy_node(const Node& node, Graph& target);

/// Splices in the body of each function where it is called, and removes the functions.
void inline_calls(Model& model);
/// The same for the functions that bring their own derivative, which is dropped.
void inline_own_derivatives(Model& model);

/// As `isolate` of one node, for several. `operands` are all that they read of other values, and `results` the outputs.
Model isolate(std::span<const Node* const> nodes, std::span<Value* const> operands, std::span<Value* const> results,
              std::span<const Type> types, std::span<const Array> constants);

/// A deep copy of a graph that reads no outer values.
std::unique_ptr<Graph> clone(const Graph& graph);

}  // namespace clew::ir
