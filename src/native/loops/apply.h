// Carries out a schedule: packs its weights, and writes its groups as kernels. It makes no choice of its own.
#pragma once

#include "native/kernel/loops.h"
#include "native/schedule/schedule.h"

namespace clew::native {

BlockOf<Kernel> apply_schedule(Schedule schedule, Program& program, const Machine& machine);

}  // namespace clew::native
