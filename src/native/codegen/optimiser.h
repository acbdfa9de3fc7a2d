// Runs LLVM's passes, given in its own text for a pipeline.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include <functional>

namespace clew::native {

void optimise_module(llvm::Module& module, llvm::TargetMachine& machine, const std::string& pipeline);
/// Each function that is defined gets the pipeline that `pipeline_for` gives it.
void optimise_functions(llvm::Module& module, llvm::TargetMachine& machine,
                        const std::function<std::string(const llvm::Function&)>& pipeline_for);

}  // namespace clew::native
