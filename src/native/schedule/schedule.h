// From stages to kernels over planned memory.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// Runs after `inline_stages`.
void schedule(Program& program, bool profile);

}  // namespace clew::native
