// Removes work whose results nobody reads.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// Removes nodes, functions, results of If and state of Loop, and nulls optional outputs. The model's inputs stay,
/// and so do checks and prints.
void remove_dead_code(ir::Model& model);

}  // namespace clew::passes
