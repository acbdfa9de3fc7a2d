// The loops of a model, whose state may be of any kind.
#pragma once

#include "native/lower/loop.h"

namespace clew::native {

/// As `lower_loop`, but the state may hold containers, and its ranks may change over the first trips.
Results lower_any_loop(Builder& b, Expr trips, Expr condition, const Lazies& initial, const LoopBody& body);

}  // namespace clew::native
