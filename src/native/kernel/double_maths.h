// The common functions of double as plain arithmetic. They are as exact as the C library's.
#pragma once

#include "native/kernel/maths.h"

namespace clew::native {

/// As `expand_call`.
Expansion expand_call_of_doubles(Expr call, const Machine& machine);

}  // namespace clew::native
