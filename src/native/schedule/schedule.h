// From stages to kernels over planned memory.
#pragma once

#include "native/kernel/program.h"
#include "native/kernel/target.h"

namespace clew::native {

void schedule(Program& program, const Target& target, bool profile);

}  // namespace clew::native
