// The one function that runs a model: its control flow, its memory, and the calls of its kernels.
#pragma once

#include <llvm/IR/Module.h>

#include "native/kernel/loops.h"

namespace clew::native {

inline constexpr const char* kEntryName = "clew_model";

/// Adds a `clew_entry` to the module. Gives the arrays that it expects as its context's constants.
std::vector<Array> emit_entry(llvm::Module& module, LoopProgram& program);

}  // namespace clew::native
