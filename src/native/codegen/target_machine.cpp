#include "native/codegen/target_machine.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <cmath>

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

struct Timing {
  int latency, per_cycle;
};

/// Empty if LLVM's model of the processor does not have the instruction.
std::optional<Timing> timing_of(llvm::StringRef instruction, const llvm::TargetMachine& machine) {
  const llvm::MCInstrInfo& instructions = *machine.getMCInstrInfo();
  const llvm::MCSubtargetInfo& processor = *machine.getMCSubtargetInfo();
  const llvm::MCSchedModel& model = processor.getSchedModel();
  for (unsigned code = 0; model.hasInstrSchedModel() && code < instructions.getNumOpcodes(); ++code) {
    if (instructions.getName(code) != instruction) continue;
    const llvm::MCSchedClassDesc& kind = *model.getSchedClassDesc(instructions.get(code).getSchedClass());
    if (!kind.isValid() || kind.isVariant()) break;
    return Timing{llvm::MCSchedModel::computeInstrLatency(processor, kind),
                  static_cast<int>(std::lround(1 / llvm::MCSchedModel::getReciprocalThroughput(processor, kind)))};
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<llvm::TargetMachine> target_machine_for(const Machine& target) {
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

Machine describe_machine(std::string triple, std::string cpu, std::string features) {
  Machine target{std::move(triple), std::move(cpu), std::move(features)};
  const auto machine = target_machine_for(target);
  const auto has = [&](const char* feature) { return machine->getMCSubtargetInfo()->checkFeatures(feature); };
  const bool is_x86 = machine->getTargetTriple().isX86();
  target.vector_bytes = !is_x86 ? 16 : has("+avx512bw") ? 64 : has("+avx2") ? 32 : 16;
  target.vector_registers = !is_x86 || has("+avx512bw") ? 32 : 16;
  target.address_registers = is_x86 ? 14 : 28;
  target.has_fma = !is_x86 || has("+fma") || has("+fma4");
  target.has_scalb = is_x86 && has("+avx512bw");
  using enum Machine::Dots;
  if (is_x86) {
    target.dots = !has("+avx2") ? shorts : has(has("+avx512bw") ? "+avx512vnni" : "+avxvnni") ? mixed_quads : pairs;
    target.has_bfloat_dot = has("+avx512bf16");
  } else if (has("+dotprod")) {
    target.dots = signed_quads;
  }
  // The models of generic processors are of old ones, so a model may raise the defaults but not lower them.
  if (const auto fma = timing_of(is_x86 ? "VFMADD231PSYr" : "FMLAv4f32", *machine);
      fma && fma->per_cycle >= target.fma_pipes)
    target.fma_pipes = fma->per_cycle, target.fma_latency = std::max(target.fma_latency, fma->latency);
  if (const auto load = timing_of(is_x86 ? "VMOVUPSYrm" : "LDRQui", *machine); load && target.vector_bytes <= 32)
    target.load_ports = std::max(target.load_ports, load->per_cycle);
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
