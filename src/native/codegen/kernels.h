// A kernel as a function of its own, which threads can call and which equal kernels share.
#pragma once

#include <llvm/IR/Module.h>

#include <map>

#include "native/codegen/values.h"

namespace clew::native {

/// Emits the loops of a kernel where the builder stands.
void emit_loops(Values& values, llvm::IRBuilder<>& ir, Loops& loops);

/// Makes memory for one value or many in the entry block of the function being written.
llvm::AllocaInst* emit_stack(llvm::IRBuilder<>& ir, llvm::Type* type, int64_t count = 1);

struct OutlinedKernel {
  /// A `clew_kernel`. Its arguments are 8 bytes each: the buffers' addresses, then the symbols.
  llvm::Function* function;
  std::vector<Buffer*> buffers;
  Exprs symbols;
};

class KernelOutliner {
 public:
  KernelOutliner(llvm::Module& module, const Machine& machine) : module_(module), machine_(machine) {}
  OutlinedKernel outline(Kernel& kernel, Expr worker);

 private:
  llvm::Function* emit(Kernel& kernel, const OutlinedKernel& arguments, Expr worker);

  llvm::Module& module_;
  const Machine& machine_;
  std::map<std::vector<int64_t>, llvm::Function*> by_fingerprint_;
};

}  // namespace clew::native
