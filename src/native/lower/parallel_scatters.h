// Scatters with a thread for each update, for a GPU.
//
// Updates that meet are joined by atomic steps on integers, whose order cannot matter, so results repeat.
#pragma once

#include "native/lower/procedure.h"

namespace clew::native {

struct Scatter {
  Lazy updates;
  /// The element that an update names, and how often one may be named.
  std::function<Exprs(Indices)> place;
  Expr repeats;
  /// Empty if the last update counts.
  std::optional<Op> combiner;
};

/// False, having done nothing, for a product of updates that may meet.
bool try_scatter_in_parallel(Builder& b, const Scatter& scatter, const Table& into);

}  // namespace clew::native
