// Has the host fetch what it is about to use itself, in a program for a GPU. A launch does the same for its kernel.
#pragma once

#include "native/kernel/loops.h"

namespace clew::native {

/// Memory has been planned. Also fills in the program's `host_share`.
void add_fetches(LoopProgram& program);

}  // namespace clew::native
