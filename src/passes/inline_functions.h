// Replaces each call of a model-local function by its body.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// Leaves a model without functions, in which the new values have types.
void inline_functions(ir::Model& model);

}  // namespace clew::passes
