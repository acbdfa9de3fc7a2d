// The algorithms of `linalg` with their derivatives as formulas, so that a gradient keeps no tape of their steps.
#pragma once

#include "frontend/linalg/factors.h"

namespace clew::frontend::differentiable {

/// `a` and `b` have the same batch axes.
Expression solve(Form form, const Expression& a, const Expression& b);
Expression inverse(Form form, const Expression& a);
Expression cholesky(const Expression& a);
Expressions qr(const Expression& a);

}  // namespace clew::frontend::differentiable
