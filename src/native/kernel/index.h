// Arithmetic on sizes and indices. Results are polynomials in a normal form, so views compose and cancel.
#pragma once

#include "native/kernel/expr.h"

namespace clew::native {

/// On two int64s, index arithmetic; on any other type, the arithmetic of data.
Expr operator+(Expr a, Expr b);
Expr operator-(Expr a, Expr b);
Expr operator*(Expr a, Expr b);

/// The divisor is positive, or else the result goes unused.
Expr floor_div(Expr a, Expr divisor);
Expr ceil_div(Expr a, Expr divisor);
Expr floor_mod(Expr a, Expr divisor);

struct Term {
  Expr monomial;
  int64_t weight;
};
using Terms = boost::container::small_vector<Term, 8>;

Terms terms_of(Expr e);
int64_t constant_term(Expr e);
Exprs factors_of(Expr monomial);
/// The terms may hold any int64 expressions. They are multiplied out, unless a coefficient would overflow.
Expr sum_of(const Terms& terms, int64_t constant);

/// How much `index` grows with a step of `counter`, an axis or the lane. Empty if that depends on the counter.
Expr stride_of(Expr index, Expr counter);

Expr product_of(Indices sizes);
/// The strides of a row-major tensor.
Exprs dense_strides(Indices shape);
Expr dot(Indices indices, Indices strides);
/// The indices of a row-major position.
Exprs unravel(Expr position, Indices shape);

}  // namespace clew::native
