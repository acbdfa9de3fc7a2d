// The matrix product that other operators are built on.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// By NumPy's rules.
Lazy matmul(Builder& b, Lazy left, Lazy right);

}  // namespace clew::native
