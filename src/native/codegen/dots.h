// The instructions for `Op::dot`.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "native/kernel/expr.h"
#include "native/machine/machine.h"

namespace clew::native {

/// Any machine can do any kind, if only a field at a time.
llvm::Value* emit_dot(llvm::IRBuilder<>& ir, const Machine& machine, Dot kind, llvm::Value* sum, llvm::Value* a,
                      llvm::Value* b);

}  // namespace clew::native
