// Decides which stages are stored, and inlines the others into their readers.
#pragma once

#include "native/kernel/picker.h"
#include "native/kernel/program.h"

namespace clew::native {

/// Afterwards every `Compute` names a stage that is stored, and every read is of such a stage or of outside data.
void inline_stages(Program& program, Picker& picker);

}  // namespace clew::native
