// The values that an expression of any type may have, for sizes that pass through int32 or through reals.
#pragma once

#include "native/kernel/expr.h"

namespace clew::native {

struct ValueRange {
  double low, high;
};

/// `known` may give the range of a part, such as a symbol. That of any other follows from its arguments or its type.
ValueRange range_of(Expr e, const std::function<std::optional<ValueRange>(Expr)>& known);

}  // namespace clew::native
