// Functions that bring their own derivative. Each is a model-local function, which its domain marks.
#pragma once

#include <algorithm>

#include "clew/error.h"
#include "ir/graph.h"

namespace clew::ir {

/// Its results have no derivative.
inline constexpr std::string_view stopped_domain = "clew.stopped";

/// The body also calls the rule: on the arguments, the results, their seeds and anything else that it reads. What that
/// gives follows the body's own outputs, and nothing reads it. A forward rule is seeded for each argument, and a
/// reverse rule for each result.
inline constexpr std::string_view forward_rule_domain = "clew.jvp", reverse_rule_domain = "clew.vjp";
/// Of the rules themselves.
inline constexpr std::string_view rule_domain = "clew.rule";

inline bool has_rule(const Node& call) {
  return call.domain == forward_rule_domain || call.domain == reverse_rule_domain;
}
inline bool has_own_derivative(const Node& call) { return has_rule(call) || call.domain == stopped_domain; }

inline const Node& call_of_rule(const Graph& body) {
  const auto found = std::ranges::find_if(body.nodes, [](const auto& node) { return node->domain == rule_domain; });
  if (found == body.nodes.end()) throw Error("its function lacks the rule");
  return **found;
}

/// The results are the first of its inputs that a node makes.
inline size_t count_arguments(const Node& call_of_rule) {
  return std::ranges::find_if(call_of_rule.inputs, &Value::producer) - call_of_rule.inputs.begin();
}

}  // namespace clew::ir
