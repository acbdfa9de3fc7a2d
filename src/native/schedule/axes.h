// Reshapes the loops of a nest to suit its memory accesses.
#pragma once

#include "native/kernel/rewrite.h"
#include "native/schedule/nest.h"

namespace clew::native {

/// Splits axes where that removes a division, orders them as memory lies, and merges those that run on as one.
/// Does the same for the axes of reductions.
void normalise_axes(FlatNest& nest);
void merge_reduced_axes(FlatNest& nest);

/// Whether a load is of a constant, which can be packed to suit any order.
bool is_weights(Expr load);

/// Drops each clamp of a linear function of `counter` by a limit. `accept` gets what must not be negative for that.
Rewriter unclamper(Expr counter, const std::function<bool(Expr margin)>& accept);

}  // namespace clew::native
