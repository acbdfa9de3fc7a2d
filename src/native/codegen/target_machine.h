// LLVM's model of a target, which turns modules into object files.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

#include "native/machine/machine.h"

namespace clew::native {

std::unique_ptr<llvm::TargetMachine> target_machine_for(const Machine& target);

/// With what the scheduler needs to know filled in.
Machine describe_machine(std::string triple, std::string cpu, std::string features);

std::unique_ptr<llvm::Module> make_module(llvm::LLVMContext& context, const llvm::TargetMachine& machine);
std::string emit_object(llvm::Module& module, llvm::TargetMachine& machine);

}  // namespace clew::native
