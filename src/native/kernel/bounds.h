// What can be proved about the order of int64 expressions.
#pragma once

#include "native/kernel/expr.h"

namespace clew::native {

/// The range of a node's value, from those of its arguments.
Interval derive_bounds(const ExprNode& node);

/// False also means "not known".
bool proves_at_most(Expr a, Expr b);
bool proves_below(Expr a, Expr b);

/// A likely value of a size, for choosing between schedules.
double estimate(Expr size);

}  // namespace clew::native
