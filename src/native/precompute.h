// Does the work that depends on constants alone once, while compiling.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// Runs after fusion. The stored stages that are constant are compiled as a program of their own, run, and replaced
/// by their values. They run on this machine whatever the target is, so they stay if they need what it lacks.
void precompute_constants(Program& program, int64_t workers);

}  // namespace clew::native
