// LLVM's model of a target, which turns modules into object files.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "native/kernel/target.h"

namespace clew::native {

std::unique_ptr<llvm::TargetMachine> machine_for(const Target& target);

/// With what the scheduler needs to know filled in.
Target make_target(std::string triple, std::string cpu, std::string features);

std::unique_ptr<llvm::Module> make_module(llvm::LLVMContext& context, const llvm::TargetMachine& machine);
std::string emit_object(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace clew::native
