// State that stays in a stream's own memory from call to call.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// For state that is changed where it lies. Unless it is only appended to, a failed call must be able to undo that.
void make_resident(Program& program, size_t state);

}  // namespace clew::native
