// Unrolls small last axes, so that vectors run along the long ones.
#pragma once

#include "native/kernel/picker.h"
#include "native/kernel/program.h"
#include "native/machine/machine.h"

namespace clew::native {

/// A stage of the shape [n, 2, 2] gets four *components* of the shape [n], which its readers read instead. The stage
/// itself then only interleaves them, for whatever still needs it. Components with equal formulas are one.
void unroll_small_axes(Program& program, const Machine& machine, Picker& picker);

}  // namespace clew::native
