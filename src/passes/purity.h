// Which nodes may be merged or computed ahead of time.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// Whether the node is a known operator without regions that always gives the same results for the same inputs.
bool is_pure(const ir::Node& node);

}  // namespace clew::passes
