// Computes once what a model computes several times.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// Merges equal nodes and equal unnamed constants, and removes Identity. Random and unknown operators are left alone.
void share_repeated_work(ir::Model& model);

}  // namespace clew::passes
