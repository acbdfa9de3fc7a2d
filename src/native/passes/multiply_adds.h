// Decides which products fuse into additions, before any formula is copied into its readers. A value then has the
// same bits wherever it is read, which it would not if LLVM decided for each copy.
#pragma once

#include "native/kernel/program.h"

namespace clew::native {

/// A product fuses only if nothing else reads it and the other term is no product, so that equal products cancel.
void fuse_multiply_adds(Program& program);

}  // namespace clew::native
