// Puts nests under shared outer loops, so that a row is finished while it is in cache. This is what makes one kernel
// of a softmax, a normalisation or an attention head, however the model spells it.
#pragma once

#include "native/kernel/picker.h"
#include "native/schedule/nest.h"

namespace clew::native {

struct SharedLoops {
  std::vector<Nest> nests;
  /// How many leading axes of each nest are the shared loops.
  size_t depth = 0;
  /// If not 0, the next axis is shared too, in blocks of this many steps.
  int64_t block = 0;
};

/// How many leading loops the two agree on, with the reader using only what the writer made in the same trip.
size_t aligned_depth(const Nest& writer, const Nest& reader, const Exprs& reads);

/// `vector_axes` has the result of `choose_layout` for each nest.
std::vector<SharedLoops> group_nests(std::vector<Nest> nests, std::span<const size_t> vector_axes, Picker& picker);

}  // namespace clew::native
