// Copies the vector operand of a tiled reduction into the order in which the tiles read it.
#pragma once

#include "native/schedule/plan.h"

namespace clew::native {

/// A copy to be made at run time, before the nest that reads it.
struct Packing {
  FlatNest copy;
  Plan plan;
  Buffer* buffer;
  Expr size;
};

/// Constants are packed here and now. `place` gives the position at which a run-time copy of some size starts.
std::vector<Packing> pack_operands(FlatNest& nest, Plan& plan, Program& program,
                                   const std::function<Expr(Buffer&, Expr size)>& place);

}  // namespace clew::native
