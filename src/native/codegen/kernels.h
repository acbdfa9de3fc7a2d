// A routine as a function of its own, which threads can call.
#pragma once

#include <llvm/IR/Module.h>

#include "native/codegen/values.h"

namespace clew::native {

/// Emits the loops of a kernel where the builder stands.
void emit_loops(Values& values, llvm::IRBuilder<>& ir, Loops& loops);

/// Makes memory for one value or many in the entry block of the function being written.
llvm::AllocaInst* emit_stack(llvm::IRBuilder<>& ir, llvm::Type* type, int64_t count = 1);

/// A function that takes a kernel's arguments, the context and 0, and runs the routine on as many threads as pay. The
/// arguments are 8 bytes each: the buffers' addresses, then the symbols.
llvm::Function* emit_routine(llvm::Module& module, Routine& routine, const LoopProgram& program);

}  // namespace clew::native
