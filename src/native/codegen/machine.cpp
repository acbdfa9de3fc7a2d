#include "native/codegen/machine.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include "types/fail.h"

namespace clew::native {
namespace {

bool register_architectures() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  // A library's runtime reads the processor's features in assembly.
  LLVMInitializeX86AsmParser();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
  return true;
}

}  // namespace

std::unique_ptr<llvm::TargetMachine> machine_for(const Target& target) {
  [[maybe_unused]] static const bool is_ready = register_architectures();
  const llvm::Triple triple(target.triple);
  std::string problem;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!found) fail("cannot compile for {}: {}", target.triple, problem);
  const std::unique_ptr<llvm::MCSubtargetInfo> processors(found->createMCSubtargetInfo(triple, "", ""));
  if (!processors->isCPUStringValid(target.cpu))
    fail("there is no processor named \"{}\" for {}", target.cpu, triple.getArchName().str());
  return std::unique_ptr<llvm::TargetMachine>(
      found->createTargetMachine(triple, target.cpu, target.features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

Target make_target(std::string triple, std::string cpu, std::string features) {
  Target target{std::move(triple), std::move(cpu), std::move(features)};
  const auto machine = machine_for(target);
  const auto has = [&](const char* feature) { return machine->getMCSubtargetInfo()->checkFeatures(feature); };
  const bool is_x86 = machine->getTargetTriple().isX86();
  target.vector_bytes = !is_x86 ? 16 : has("+avx512bw") ? 64 : has("+avx2") ? 32 : 16;
  target.vector_registers = !is_x86 || target.vector_bytes == 64 ? 32 : 16;
  target.has_fma = !is_x86 || has("+fma") || has("+fma4");
  target.has_byte_dot = is_x86 && has(target.vector_bytes == 64 ? "+avx512vnni" : "+avxvnni");
  return target;
}

std::unique_ptr<llvm::Module> make_module(llvm::LLVMContext& context, const llvm::TargetMachine& machine) {
  auto module = std::make_unique<llvm::Module>("model", context);
  module->setTargetTriple(machine.getTargetTriple());
  module->setDataLayout(machine.createDataLayout());
  return module;
}

std::string emit_object(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream out(bytes);
  llvm::legacy::PassManager passes;
  ensure(!machine.addPassesToEmitFile(passes, out, nullptr, llvm::CodeGenFileType::ObjectFile),
         "LLVM can write objects");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace clew::native
