// The reductions that other operators are built on.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// `sink` is optional: one more score for each row, which takes its share but is not in the result.
Lazy softmax(Builder& b, Lazy x, size_t axis, Lazy sink = {});

}  // namespace clew::native
