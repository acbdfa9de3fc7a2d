// Replaces the nodes that stand for derivatives and batches (`ops/transformations.h`) by standard operators.
#pragma once

#include "passes/fold.h"

namespace clew::transforms {

bool has_transformations(const ir::Graph& graph);

/// Chooses the mode of each Jacobian by the sizes at hand, before those are forgotten.
void settle_modes(const ir::Graph& graph);

/// `root` is the model's main graph, or the body of a function that is still to be added to it. Leaves dead code.
void expand_transformations(ir::Graph& root, ir::Model& model, const passes::Evaluator& evaluate);

}  // namespace clew::transforms
