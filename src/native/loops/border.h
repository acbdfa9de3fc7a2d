// Separates the interior of a loop, where clamped indices need no clamping, from its border.
#pragma once

#include "native/kernel/loops.h"

namespace clew::native {

/// The stores of one tile, as a branch between a version with contiguous loads and the general one where they differ.
Loop split_border(Stores stores);

}  // namespace clew::native
