// The common functions of float as plain arithmetic, so that they vectorise and fuse.
#pragma once

#include "native/kernel/expr.h"
#include "native/machine/machine.h"

namespace clew::native {

struct Expansion {
  /// Empty if the C library must be called.
  Expr value;
  /// If set: the rare arguments for which `value` is wrong, and the C library must be called after all.
  Expr is_out_of_range;
};

/// For a whole vector, the value may call "scalb" if that is one instruction.
Expansion expand_call(Expr call, const Machine& machine);

/// A conversion or a rounding that the machine has no instruction for, in terms of others. Empty for anything else.
Expr expand_operation(Expr e, const Machine& machine);

}  // namespace clew::native
