// Merges the buffers that state is copied through, so that scatters change it where it lies.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// The stored stage whose memory this one repeats, under whatever reshapes; else null.
Stage* original_of(const Program& program, const Stage& copy);

/// A scatter works on a copy of its operand, a loop on a copy of its initial state, and each arm of a branch copies its
/// result. Where only such copies lead from `current` to `next` within a block, at any depth, and nothing reads what a
/// scatter has overwritten, this gives them all the buffer of `current`, and drops them.
void overwrite_in_place(Program& program, Block& block, std::span<const Advance> tensors);

}  // namespace clew::native
