// Carries out a plan: writes a nest as loops over tiles of vectors, with their remainders.
#pragma once

#include "native/schedule/plan.h"

namespace clew::native {

/// The trips of a loop that this thread runs, out of `count`.
using Share = std::function<std::pair<Expr, Expr>(Expr count)>;

/// Threads get whole tiles, so no result depends on how many threads there are.
Block tile_nest(const FlatNest& nest, const Plan& plan, const Share& share);

}  // namespace clew::native
