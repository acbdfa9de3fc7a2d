// Carries out a plan: writes a nest as loops over tiles of vectors, with their remainders.
#pragma once

#include "native/kernel/loops.h"
#include "native/schedule/schedule.h"

namespace clew::native {

/// The trips of a loop that this thread runs, out of `count`.
using Share = std::function<std::pair<Expr, Expr>(Expr count)>;

/// Threads get whole tiles, so no result depends on how many threads there are.
Loops tile_nest(const PlannedNest& planned, const Machine& machine, const Share& share);

}  // namespace clew::native
