// Recognises quantized values in formulas, so that products can work on their codes.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// An int32 that is a narrower integer less a zero point.
struct Centred {
  /// A read of bytes or of int16.
  Expr code;
  /// An int32 that the code's type can hold.
  Expr zero;
};
std::optional<Centred> as_centred(const Program& program, Expr e);

}  // namespace clew::native
