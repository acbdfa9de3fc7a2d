// Kernels as PTX, which NVIDIA's driver compiles for any of its GPUs since 2016.
#pragma once

#include <llvm/IR/Module.h>

namespace clew::native {

/// Optimises the module on the way.
std::string as_ptx(llvm::Module& module);

}  // namespace clew::native
