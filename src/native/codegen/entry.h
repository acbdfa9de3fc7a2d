// The one function that runs a model: its control flow, its memory, and the calls of its kernels.
#pragma once

#include <llvm/IR/Module.h>

#include "native/codegen/compiler.h"

namespace clew::native {

inline constexpr const char* kEntryName = "clew_model";

/// Adds a `clew_entry` to the module. Gives all but the machine code.
ObjectCode emit_entry(llvm::Module& module, LoopProgram& program);

}  // namespace clew::native
