// Parts of ONNX Runtime's fused operators.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// The addend is optional, and broadcasts to the shape of `x`.
Lazy plus(Builder& b, Lazy x, Lazy addend);
/// The axes before this one as rows, and the rest as columns.
Lazy as_matrix(Builder& b, Lazy x, size_t axis);

}  // namespace clew::native
