// The instructions for arithmetic on operands that are emitted already, scalars or vectors alike.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "native/kernel/expr.h"
#include "native/machine/machine.h"

namespace clew::native {

/// `type` is that of the operands.
llvm::Value* emit_operation(llvm::IRBuilder<>& ir, Op op, DType type, llvm::ArrayRef<llvm::Value*> operands);
llvm::Value* emit_fma(llvm::IRBuilder<>& ir, const Machine& machine, llvm::Value* a, llvm::Value* b, llvm::Value* c);
llvm::Value* emit_cast(llvm::IRBuilder<>& ir, DType from, DType to, llvm::Value* value, llvm::Type* result);

}  // namespace clew::native
