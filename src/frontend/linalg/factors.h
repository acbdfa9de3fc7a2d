// The algorithms of `linalg`, for traced operands whose shapes have been checked.
#pragma once

#include "frontend/numpy/expression.h"

namespace clew::frontend {

/// Which part of a square matrix counts. The rest is not read.
struct Form {
  enum Part : uint8_t { whole, lower, upper } part = whole;
  bool has_unit_diagonal = false;

  Form transposed() const { return {part == whole ? whole : part == lower ? upper : lower, has_unit_diagonal}; }
};

/// `b` is a matrix, with the batch axes of `a`.
Expression solved(Form form, const Expression& a, const Expression& b);
Expression inverted(Form form, const Expression& a);
Expression cholesky_factor(const Expression& a);
/// Q, then R.
Expressions qr_factors(const Expression& a);

/// The sizes, with others for the last two.
Expressions with_matrix(Expressions lengths, const Side& rows, const Side& columns);

}  // namespace clew::frontend
