// Kernels as OpenCL C, which every OpenCL driver takes. Those of NVIDIA and AMD do not take SPIR-V.
#pragma once

#include <llvm/IR/Module.h>

namespace clew::native {

/// Spells out each instruction. The module is as Clew emitted it: optimising would bring in ones that this lacks.
std::string as_opencl(const llvm::Module& module);

}  // namespace clew::native
