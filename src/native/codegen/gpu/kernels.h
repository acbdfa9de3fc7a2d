// A model's kernels for a GPU, as one module of LLVM IR. It is the same for every driver.
#pragma once

#include <llvm/IR/Module.h>

#include "native/kernel/loops.h"

namespace clew::native {

/// LLVM's numbers for NVIDIA's kinds of memory. A thread's own has 0.
constexpr unsigned kGlobalMemory = 1, kSharedMemory = 3;

class GpuKernels {
 public:
  explicit GpuKernels(LoopProgram& program);

  /// Emits a routine if it is new. Its kernel takes the status, the buffers, and then each symbol as a word.
  int64_t number_of(Routine& routine);
  /// Whether its kernel is launched twice, and takes one more word. With 0 there, the tasks only find the first that
  /// fails. With 1, one thread runs that task again, and leaves the details.
  static bool is_replayed(const Routine& routine) { return routine.can_fail && routine.grid->threads > 1; }

  /// A `clew_gpu_code`. Takes the bytes of each constant that kernels read.
  Array finish(std::span<const int64_t> constant_bytes);

 private:
  void define_maths();

  const LoopProgram& program_;
  llvm::LLVMContext context_;
  std::unique_ptr<llvm::Module> module_;
  std::vector<const Routine*> routines_;
  bool can_fail_ = false, can_stop_ = false;
};

}  // namespace clew::native
