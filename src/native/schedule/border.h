// Separates the interior of a loop, where clamped indices need no clamping, from its border.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// The position as it is in the interior of `axis`.
Expr without_clamps(Expr position, Expr axis);

/// The stores of one tile, as a branch between a version with contiguous loads and the general one where they differ.
Statement split_border(Stores stores);

}  // namespace clew::native
