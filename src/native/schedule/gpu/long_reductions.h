// Cuts a long reduction with few results into parts, so that all of a GPU can work on it.
#pragma once

#include "native/kernel/picker.h"
#include "native/schedule/nest.h"

namespace clew::native {

/// A new nest reduces each part, and the old one then reduces those. The parts are fixed, so results repeat.
void split_long_reductions(BlockOf<Nest>& body, Program& program, Picker& picker);

}  // namespace clew::native
