// Has the state of loops and streams changed where it lies, if a step only adds to it, slides it or scatters into it.
//
// This runs just before fusion and not after, as it can then keep an old value that is still wanted by storing it.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// Without journals, a stream's state is written whole in place of being scattered into.
void update_in_place(Program& program, bool keeps_journals = true);

}  // namespace clew::native
