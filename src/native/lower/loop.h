// A machine loop that carries tensors from trip to trip and stacks others.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

struct Trip {
  /// Whether to go on.
  Expr condition;
  Lazies state;
  /// Each is stacked along a new first axis.
  Lazies scanned;
  /// If set, the loop is given up, and nothing of it is emitted.
  std::optional<Refusal> refusal;
};

using LoopBody = std::function<Trip(Expr counter, const Lazies& state)>;

/// Runs while the counter is below `trips` and the condition holds. Gives the last state, then the stacked tensors.
/// The body may be lowered more than once, as the loop finds out which sizes change. Ranks must not.
Results lower_loop(Builder& b, Expr trips, Expr condition, const Lazies& initial, const LoopBody& body);

}  // namespace clew::native
