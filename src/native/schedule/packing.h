// Chooses which vector operands of a tiled reduction are copied into the order in which the tiles read them.
#pragma once

#include "native/schedule/schedule.h"

namespace clew::native {

/// Adds a nest to its group, reading from the copies. Those of data are made by nests that come before it, and get
/// their memory in `out`.
void add_with_packing(PlannedNest planned, Group& group, Scheduling& scheduling, Schedule& out);

/// An operand's panels, for a nest whose lanes run along one of its axes. `steps` are those of the reduction.
Panels panels_for(Expr operand, Indices steps, const Plan& plan);
/// Whether a load walks a constant with fixed strides and sizes, along the axes of the panels alone.
bool can_pack_ahead(Expr operand, const Panels& panels);
/// Takes the copy that another nest reads, if that lies in the same order. Its panels may be of another width.
PackedWeights pack_ahead(Expr operand, Panels panels, int lanes, Scheduling& scheduling);
/// Memory for a copy at run time, which is each thread's own within shared loops. Returns where it starts.
Expr reserve_panels(Buffer& buffer, const Panels& panels, const Group& group, Scheduling& scheduling, Schedule& out);

}  // namespace clew::native
