// State that stays in a stream's own memory from call to call. What changes it for good goes into `commit`, a block
// that runs last and cannot fail.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// The buffer of the state as an input becomes the stream's, and stands for it as an output too.
void settle_in_own_memory(Program& program, size_t state, Carry carry);

/// For state that is scattered into where it lies. A failed call must be able to undo that.
void keep_journal(Program& program, size_t state, Block& commit);

void write_whole(Program& program, size_t state, Block& commit);

/// Whether copying the state costs less than any way to avoid that.
bool is_small_state(const Stage& current);

}  // namespace clew::native
