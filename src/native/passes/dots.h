// Has sums of products of bytes take four in a step, on a machine that has an instruction for that.
#pragma once

#include "native/kernel/program.h"
#include "native/machine/machine.h"

namespace clew::native {

/// Applies where a sum's terms are an unsigned byte, a signed one or the product of the two, widened to int32, and
/// one of its axes runs along a whole axis of each. Those operands get a stage that holds four bytes in a word.
void select_dots(Program& program, const Machine& machine);

}  // namespace clew::native
