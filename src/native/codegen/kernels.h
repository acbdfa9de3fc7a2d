// A routine as a function of its own, which threads can call.
#pragma once

#include <llvm/IR/Module.h>

#include "native/codegen/values.h"

namespace clew::native {

using Symbols = std::unordered_map<Expr, llvm::Value*>;

/// How a task ends early.
struct Failing {
  std::function<void(Values&, int64_t status, Indices details)> record;
  /// Asked after each trip of a loop that the host may stop.
  std::function<llvm::Value*(Values&)> must_stop;
};

/// Emits a routine's loops or its procedure, in a function that returns nothing. The frame need not know the symbols.
void emit_work(llvm::IRBuilder<>& ir, const LoopProgram& program, Routine& routine, Symbols symbols, const Frame& frame,
               const Failing& failing);

/// Emits the loops of a kernel where the builder stands.
void emit_loops(Values& values, llvm::IRBuilder<>& ir, Loops& loops);

/// Makes memory for one value or many in the entry block of the function being written.
llvm::AllocaInst* emit_stack(llvm::IRBuilder<>& ir, llvm::Type* type, int64_t count = 1);

/// A function that takes a kernel's arguments, the context and 0, and runs the routine on as many threads as pay. The
/// arguments are 8 bytes each: the buffers' addresses, then the symbols.
llvm::Function* emit_routine(llvm::Module& module, Routine& routine, const LoopProgram& program);

}  // namespace clew::native
