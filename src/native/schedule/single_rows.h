// A product of one row wants another plan than one of many: no copy of its operands, and wide tiles. Where the number
// is open, a group is planned for both, and the call picks.
#pragma once

#include "native/schedule/schedule.h"

namespace clew::native {

/// The open sizes which, if all are 1, leave some product of the group too few rows for its tiles.
Exprs sizes_of_single_rows(const Group& group);

/// Whether a condition is on sizes alone, and holds if they are all 1.
bool holds_for_single_rows(Expr condition);

FlatGroup with_sizes_of_one(FlatGroup group, const Exprs& sizes);

}  // namespace clew::native
