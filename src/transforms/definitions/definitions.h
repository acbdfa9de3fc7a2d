// Operators in terms of simpler ones, which then need no rule for derivatives or for batching.
#pragma once

#include "transforms/step.h"

namespace clew::transforms {

/// Writes out Clew's definition of the node, or else ONNX's, and gives its results. Empty if there is neither.
Terms write_definition(ir::Node& node);

Rows<Definition> algebra_definitions();
Rows<Definition> norm_definitions();
Rows<Definition> recurrent_definitions();

/// `x` to the power `p`, without its sign, and the root that undoes a sum of those. At 0 the root's derivative is 0.
Term norm_term(Term x, int64_t p);
Term norm_root(Term total, int64_t p);

}  // namespace clew::transforms
