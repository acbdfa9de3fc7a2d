// Makes a long row with a few elements joined to one end a view, so that shifting it takes no pass of its own.
#pragma once

#include "native/kernel/picker.h"
#include "native/kernel/program.h"

namespace clew::native {

void view_shifted_rows(Program& program, Picker& picker);

}  // namespace clew::native
