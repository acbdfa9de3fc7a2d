#include "native/codegen/gpu/ptx.h"

#include "native/codegen/optimiser.h"
#include "native/codegen/target_machine.h"
#include "native/machine/gpu.h"

namespace clew::native {

std::string as_ptx(llvm::Module& module) {
  const auto machine = target_machine_for(gpu_machine());
  // A thread's small tensors only become registers once its short loops have been unrolled.
  optimise_module(module, *machine, "default<O2>");
  return emit_object(module, *machine);
}

}  // namespace clew::native
