#include "native/codegen/optimiser.h"

#include <llvm/Passes/PassBuilder.h>

#include <map>

namespace clew::native {
namespace {

struct Analyses {
  explicit Analyses(llvm::TargetMachine& machine) : builder(&machine) {
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
  }

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder;
};

}  // namespace

void optimise_module(llvm::Module& module, llvm::TargetMachine& machine, const std::string& pipeline) {
  Analyses analyses(machine);
  llvm::ModulePassManager passes;
  llvm::cantFail(analyses.builder.parsePassPipeline(passes, pipeline));
  passes.run(module, analyses.modules);
}

void optimise_functions(llvm::Module& module, llvm::TargetMachine& machine,
                        const std::function<std::string(const llvm::Function&)>& pipeline_for) {
  Analyses analyses(machine);
  std::map<std::string, llvm::FunctionPassManager> parsed;
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    const auto [entry, is_new] = parsed.try_emplace(pipeline_for(function));
    if (is_new) llvm::cantFail(analyses.builder.parsePassPipeline(entry->second, entry->first));
    entry->second.run(function, analyses.functions);
  }
}

}  // namespace clew::native
