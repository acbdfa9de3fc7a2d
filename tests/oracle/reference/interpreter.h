// Works out, for each element of a model's outputs, the range of results that docs/numerics.md allows.
#pragma once

#include "ir/graph.h"
#include "oracle/reference/tensor.h"

namespace clew::oracle {

struct Rules {
  bool allows_winograd = true;
  /// Whether each node of the main graph rounds its results to their type, as an eager call does.
  bool rounds_every_node = false;
  /// For a back end with other rules: a further error, relative and absolute, in each tensor that is not wholly exact.
  double slack = 0;
};

/// Knows the operators in the forms that the generator gives them. Throws `Undefined` if the inputs do not suit.
std::vector<Tensor> interpret(const ir::Model& model, std::span<const Datum> inputs, const Rules& rules);

}  // namespace clew::oracle
