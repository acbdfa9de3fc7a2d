// The type in which arithmetic on two different types is done.
#pragma once

#include "clew/type.h"

namespace clew {

/// The rule of `promoted`, but throws if the types have nothing in common.
DType promote(DType a, DType b);

}  // namespace clew
