// The instructions for `Op::dot_bytes`.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "native/machine/machine.h"

namespace clew::native {

/// `sum` plus the products of the unsigned bytes of `a` and the signed bytes of `b`, in each lane of 32 bits.
llvm::Value* emit_dot_bytes(llvm::IRBuilder<>& ir, const Machine& machine, llvm::Value* sum, llvm::Value* a,
                            llvm::Value* b);

}  // namespace clew::native
