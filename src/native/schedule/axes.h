// Reshapes the loops of a nest to suit its memory accesses.
#pragma once

#include "native/schedule/nest.h"

namespace clew::native {

/// Splits axes where that removes a division, orders them as memory lies, and merges those that run on as one.
/// Does the same for the axes of reductions.
void normalise_axes(FlatNest& nest);
void merge_reduced_axes(FlatNest& nest);

/// The short axes that pick between values. They are unrolled, as each step would otherwise compute every value.
Exprs picking_axes(Indices values);

/// The loads that change within a reduction's loops.
Exprs loads_in(Expr reduction);

}  // namespace clew::native
