// Has the state of loops and streams changed where it lies, if a step only adds to it, slides it or scatters into it.
//
// This runs just before fusion and not after, as it can then keep an old value that is still wanted by storing it.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

void update_in_place(Program& program);

}  // namespace clew::native
