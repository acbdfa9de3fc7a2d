// Brings the values that the way back needs from a body of the function into the body that undoes it.
#pragma once

#include "transforms/control.h"

namespace clew::transforms {

/// These two rewrite the current graph, which reads values of the forward body as if it could see them. What is cheap
/// to compute again is computed again. The forward node gets outputs for the rest.
///
/// `trip` is the forward trip that the current graph undoes. It is computed by the graph's first nodes, up to
/// `prologue`.
void read_from_tape(const Loop& forward, Term trip, size_t prologue);
void read_from_branch(ir::Node& forward, size_t branch);

}  // namespace clew::transforms
