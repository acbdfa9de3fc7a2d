// Runs loops over independent items in strips: a few items go through all the trips, and then the next few.
#pragma once

#include "native/kernel/picker.h"
#include "native/machine/machine.h"
#include "native/schedule/nest.h"

namespace clew::native {

/// Each such loop becomes a loop of `Tasks`, one for each strip, with small tensors of its own.
void run_in_strips(BlockOf<Nest>& body, Program& program, const Machine& machine, Picker& picker);

}  // namespace clew::native
