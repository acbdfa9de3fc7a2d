// Forward and reverse mode. Both work in place, on the current graph's nodes from `first` on: those are the function.
#pragma once

#include "transforms/derivatives/adjoints.h"

namespace clew::transforms {

/// The tangent of each result, given one for each source. None stands for zero.
Terms push_forward(size_t first, const Terms& sources, const Terms& tangents, const Terms& results);

/// Adds to the adjoints of the sources what those of the results, `g`, give.
void pull_back(size_t first, const Terms& sources, const Terms& results, const Terms& g, bool is_masked,
               Adjoints& adjoints);
/// The adjoint of each source.
Terms pull_back(size_t first, const Terms& sources, const Terms& results, const Terms& g);
/// The same, for writing the way back later and into another graph.
using PullBack = std::function<Terms(const Terms& g)>;
PullBack prepare_pull_back(size_t first, const Terms& sources, const Terms& results);

}  // namespace clew::transforms
