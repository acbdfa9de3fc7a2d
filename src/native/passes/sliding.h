// Sliding windows: state that gains rows at one end and loses some at the other. Only the new rows are written.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// Has a piece of a stream's state become a ring, if it slides in each call or in each trip of one loop. Adds to
/// `commit` what moves the ring on.
///
/// A ring has room for two periods, and its window starts in the first. Rows that are written in the second are copied
/// a period back, so the window is always in one piece, and no call moves more rows than it adds.
bool try_make_ring(Program& program, size_t state, Block& commit);

/// Has a loop's state slide along a buffer, and go back to the front when that runs out. `loop` is a place in `block`,
/// and is kept up to date.
bool try_slide_in_loop(Program& program, Block& block, size_t& loop, Advance tensor);

}  // namespace clew::native
