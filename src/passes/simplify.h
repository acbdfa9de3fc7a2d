// The passes that a model goes through before it is saved.
#pragma once

#include "passes/fold.h"

namespace clew::passes {

/// Removes dead code, shares repeated work and, if there is an evaluator, folds constants.
void simplify(ir::Model& model, const Evaluator& evaluate = {}, size_t growth_budget = default_growth_budget);

}  // namespace clew::passes
