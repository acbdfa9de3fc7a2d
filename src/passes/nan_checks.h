// Has a model stop at the first node that gives a NaN.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// Puts a check after each node whose results are used. Its message tells a NaN that the node made from one that came
/// in as an input or a constant. Functions are inlined.
void add_nan_checks(ir::Model& model);

}  // namespace clew::passes
