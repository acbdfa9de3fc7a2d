// A product of matrices on a GPU, or a convolution, whose rows, columns and steps are each several axes.
#pragma once

#include "native/kernel/loops.h"
#include "native/schedule/schedule.h"

namespace clew::native {

/// A group computes one tile of results. Its threads work out a few steps of both factors in their common memory, and
/// each then adds those to its own results.
Routine routine_of_tiles(const Group& group, Program& program);

}  // namespace clew::native
