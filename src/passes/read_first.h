// Orders nodes so that state is read before it is updated, which lets the update happen in place.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// Where a scatter, a loop or a branch takes a graph's input, or what another such node made of one, moves that value's
/// later readers ahead of it, unless they need its result.
void read_before_updating(ir::Model& model);

}  // namespace clew::passes
