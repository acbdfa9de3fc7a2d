// Looks a costly function of one byte up in a table, as with an activation between two quantized tensors.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// The table is filled by the same formula, so no result changes.
void tabulate_functions_of_bytes(Program& program);

}  // namespace clew::native
