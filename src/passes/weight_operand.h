// Finds the matrix that a product or a lookup reads.
#pragma once

#include "ir/graph.h"

namespace clew::passes {

/// The right operand of MatMul or Gemm, or the table of a Gather, seen through transposes.
struct Operand {
  const ir::Value* value = nullptr;
  /// Whether it lies as [columns, inner]. A table's rows are the columns of the product that shares it.
  bool is_transposed = false;
  /// Among the node's inputs.
  size_t position = 1;
};

/// It has no value if the node is of another kind.
Operand weights_of(const ir::Node& node);

/// Whether the node swaps the two axes of a matrix.
bool is_transpose(const ir::Node* node);

}  // namespace clew::passes
