// Checks in a file, as standard operators that fail in any runtime.
#pragma once

#include "ir/graph.h"

namespace clew::formats {

/// Makes each check a Gather whose index is out of range if the check fails, and removes the prints.
void spell_out_checks(ir::Graph& graph);

/// Finds the nodes that `spell_out_checks` wrote, and makes them checks again.
void restore_checks(ir::Graph& graph);

}  // namespace clew::formats
