// Finds the carried tensors, of a loop or a stream, that can be changed where they lie.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// The axis along which `next` is all of `current` and then more, if it can still be computed anywhere.
std::optional<size_t> appended_axis(const Builder& b, Lazy current, Lazy next);
/// Has only what is new computed, behind what `current`'s buffer holds. The axis must be outermost in there.
Lazy append_in_place(Builder& b, Lazy current, Lazy next, size_t axis);

/// A tensor as it was before a block, and as the block delivers it to another buffer.
struct Succession {
  Lazy current, next;
};

/// Where `next` is `current` after any number of scatters, and nothing reads what they overwrite, has them write to
/// `current`'s buffer and drops the copies. `next` then lies in that buffer too. The block must be complete.
void scatter_in_place(Builder& b, Block& block, std::span<const Succession> successions);

}  // namespace clew::native
