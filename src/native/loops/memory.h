// Places each temporary buffer on the stack or in a slot that it shares with others that are not live at the same time.
#pragma once

#include "native/kernel/loops.h"

namespace clew::native {

/// Slots are sized when the program runs and are kept between calls, so a repeated call allocates nothing.
void plan_memory(LoopProgram& program);

}  // namespace clew::native
