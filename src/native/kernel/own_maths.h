// The functions of the C maths library as plain arithmetic, for a GPU, whose driver has no such library.
#pragma once

#include <string_view>

#include "native/kernel/expr.h"

namespace clew::native {

bool has_own_form(Expr call);
/// Right for all arguments, to about half a unit in the last place of a float, or a few of a double. Any calls in it
/// are of `exp`, `log` and `tanh`, which need no library.
Expr own_form_of(std::string_view function, Expr x, Expr y = {});

}  // namespace clew::native
