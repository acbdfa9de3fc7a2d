// What passes may do with a node, by the traits of its operator.
#pragma once

#include "ops/schema.h"

namespace clew::ops {

/// Whether the node is a known operator without regions that always gives the same results for the same inputs.
bool is_pure(const ir::Node& node);

/// Clew's own `Check` and `Print`, which have no outputs. A check takes its condition and then the values for its
/// message; a print takes only those. The attribute "pieces" has the text before each value and after the last.
bool is_check(const ir::Node& node);
bool is_print(const ir::Node& node);

/// Whether the node is one of those two, or has one in its regions. Passes never remove, share, fold or reorder it.
bool has_effect(const ir::Node& node);
bool has_effect(const ir::Graph& graph);

/// Whether its results may take its place in a model, if its inputs are constants.
bool may_be_folded(const ir::Node& node);

/// Whether a call must give all the outputs that make up a cache. An operator takes a cache only if it also gives one,
/// and gives the parts together.
template <class HasInput, class WantsOutput>
bool updates_cache(const Schema& schema, const HasInput& has_input, const WantsOutput& wants_output) {
  const auto any_cache = [](const std::vector<Parameter>& parameters, const auto& is_used) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].is_cache && is_used(i)) return true;
    }
    return false;
  };
  return any_cache(schema.inputs, has_input) || any_cache(schema.outputs, wants_output);
}

}  // namespace clew::ops
