// The type in which arithmetic on two different types is done.
#pragma once

#include "clew/type.h"

namespace clew {

/// The rule of `promoted`, but throws if the types have nothing in common.
DType promote(DType a, DType b);

/// The element type of a tensor combined with a C++ literal, which counts only as real or integer.
DType promote_with_literal(DType tensor, bool literal_is_real);

}  // namespace clew
