// Checks what every pass may take for granted, so that a faulty pass is caught where it ran.
#pragma once

#include "native/kernel/loops.h"

namespace clew::native {

/// Both throw `InternalError`. Types and ranks agree, and each axis, symbol and stage is defined where it is used.
void verify(Program& program);
/// As well: no stage is read, lanes agree, and each temporary buffer is reserved before it is used.
void verify(LoopProgram& program);

}  // namespace clew::native
