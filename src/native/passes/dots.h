// Has sums of products of narrow numbers take several in a step, by the best instruction that the machine has.
#pragma once

#include "native/kernel/program.h"
#include "native/machine/machine.h"

namespace clew::native {

/// Applies where both factors are bytes or int16, each less any zero point. The codes are multiplied as they are, and
/// the zero points come off afterwards. Under `Precision::fast`, products with weights may be of bfloat16.
void select_dots(Program& program, const Machine& machine);

}  // namespace clew::native
