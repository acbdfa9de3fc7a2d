// Checks and prints: their nodes, what they do, and how they keep their order where only data can order nodes.
#pragma once

#include <optional>

#include "ir/builder.h"
#include "ops/traits.h"

namespace clew::ops {

/// How many elements of a tensor a check's message shows.
inline constexpr int64_t most_elements_shown = 6;

/// All of a check or a print but its inputs.
struct Effect {
  bool is_check = false;
  std::string location;
  /// The text before each value, and after the last. None of the texts has a zero byte.
  std::vector<std::string> pieces;
};

/// A node, to be added to a graph.
ir::Node effect(bool is_check, std::vector<std::string> pieces, ir::Values inputs);
Effect effect_of(const ir::Node& node);

/// As a tensor of bytes that starts with a zero, and back. Any other array gives nothing.
Array to_bytes(const Effect& effect);
std::optional<Effect> effect_in(const Array& bytes);

/// Writes a print's line, or throws if a check fails.
void perform(const Effect& effect, std::span<const Datum> inputs);

/// ONNX's control flow must have a result. This gives one to a node of the graph that is only there for its effects.
void add_idle_result(ir::Graph& graph, ir::Node& node);

/// Builds what stands for a check or a print. That reads the token, an int64 zero of rank 0, and gives the next.
using EffectRule = std::function<ir::Value*(const ir::Builder&, const ir::Node&, ir::Value* token)>;
/// Replaces each effect by the rule, and passes one token through them all in order. Gives the last.
ir::Value* chain_effects(ir::Graph& graph, const EffectRule& rule);

}  // namespace clew::ops
