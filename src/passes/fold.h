// Replaces nodes whose inputs are all constant by their results.
#pragma once

#include <functional>
#include <span>

#include "ir/graph.h"

namespace clew::passes {

/// Runs one node, which has no regions. The spans have an entry for each of its inputs and outputs, also for those
/// that are left out. If it throws `Error`, the node stays in the model.
using Evaluator = std::function<void(const ir::Node& node, std::span<const Datum> inputs, std::span<Datum> outputs)>;

/// How many bytes folding may add to a model's weights.
inline constexpr size_t default_growth_budget = size_t{1} << 20;

/// Never evaluates control flow or a random operator, and never expands quantized weights. An If whose condition is
/// constant becomes its branch. Tells whether anything changed.
bool fold_constants(ir::Model& model, const Evaluator& evaluate, size_t growth_budget = default_growth_budget);

}  // namespace clew::passes
