// Chooses which vector operands of a tiled reduction are copied into the order in which the tiles read them.
#pragma once

#include "native/schedule/schedule.h"

namespace clew::native {

/// Adds a nest to its group, reading from the copies. Those of data are made by nests that come before it, and get
/// their memory in `out`.
void add_with_packing(PlannedNest planned, Group& group, Scheduling& scheduling, Schedule& out);

}  // namespace clew::native
