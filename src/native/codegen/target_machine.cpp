#include "native/codegen/target_machine.h"

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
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
  LLVMInitializeARMTargetInfo();
  LLVMInitializeARMTarget();
  LLVMInitializeARMTargetMC();
  LLVMInitializeARMAsmPrinter();
  LLVMInitializeWebAssemblyTargetInfo();
  LLVMInitializeWebAssemblyTarget();
  LLVMInitializeWebAssemblyTargetMC();
  LLVMInitializeWebAssemblyAsmPrinter();
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  return true;
}

/// WebAssembly takes a constant offset into a load only if the sum cannot wrap, which strength reduction forgets.
class Passes final : public llvm::legacy::PassManager {
 public:
  explicit Passes(const llvm::Triple& triple) : reduces_strength_(!triple.isWasm()) {}

  void add(llvm::Pass* pass) override {
    reduces_strength_ || pass->getPassName() != "Loop Strength Reduction" ? PassManager::add(pass) : delete pass;
  }

 private:
  bool reduces_strength_;
};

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

/// The models of generic processors are of old ones, so a model may raise the defaults but not lower them.
void take_timings(Machine& target, const llvm::TargetMachine& machine, const char* multiply_add,
                  const char* vector_load) {
  if (const auto fma = timing_of(multiply_add, machine); fma && fma->per_cycle >= target.fma_pipes)
    target.fma_pipes = fma->per_cycle, target.fma_latency = std::max(target.fma_latency, fma->latency);
  if (const auto load = timing_of(vector_load, machine); load && target.vector_bytes <= 32)
    target.load_ports = std::max(target.load_ports, load->per_cycle);
}

void describe_x86(Machine& target, const llvm::TargetMachine& machine) {
  using enum Machine::Dots;
  const auto has = [&](const char* feature) { return machine.getMCSubtargetInfo()->checkFeatures(feature); };
  target.vector_bytes = has("+avx512bw") ? 64 : has("+avx2") ? 32 : 16;
  target.vector_registers = has("+avx512bw") ? 32 : 16;
  target.has_fma = has("+fma") || has("+fma4");
  target.has_scalb = has("+avx512bw");
  target.has_halves = has("+f16c"), target.has_rounding = has("+sse4.1");
  target.dots = !has("+avx2") ? shorts : has(has("+avx512bw") ? "+avx512vnni" : "+avxvnni") ? mixed_quads : pairs;
  target.has_bfloat_dot = has("+avx512bf16");
  take_timings(target, machine, "VFMADD231PSYr", "VMOVUPSYrm");
}

void describe_arm64(Machine& target, const llvm::TargetMachine& machine) {
  target.vector_registers = 32, target.address_registers = 28;
  target.has_fma = true;
  if (machine.getMCSubtargetInfo()->checkFeatures("+dotprod")) target.dots = Machine::Dots::signed_quads;
  take_timings(target, machine, "FMLAv4f32", "LDRQui");
}

/// As V8 is on x86-64, where it keeps one vector register for itself.
void describe_wasm(Machine& target, const llvm::TargetMachine& /*machine*/) {
  target.vector_registers = 15, target.integer_vector_registers = 13, target.address_registers = 10;
  target.loads_first = true;
  // Measured: a load is dearer than it is natively, so tiles are best as square as they can be.
  target.load_ports = 1;
  target.dots = Machine::Dots::shorts;
  target.has_halves = target.has_threads = false;
}

/// It has no cache. A vector is two registers, of which there are 32 for floats and about 12 for integers.
void describe_cortex_m(Machine& target, const llvm::TargetMachine& machine) {
  target.has_vectors = false;
  target.vector_bytes = 8, target.integer_vector_registers = 6, target.address_registers = 10;
  target.fma_pipes = target.load_ports = 1;
  target.has_fma = true, target.has_threads = false;
  target.has_rounding = machine.getMCSubtargetInfo()->checkFeatures("+fp-armv8d16sp");
  target.dots = Machine::Dots::shorts;
  target.stack_bytes = 1 << 10;
  target.cache_line = 4, target.level2_cache = int64_t{1} << 30;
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
  // With no loader, code lies where it is linked. Its linker drops what is not called, and its stack is counted.
  const bool is_bare = triple.getOS() == llvm::Triple::UnknownOS;
  llvm::TargetOptions options;
  // Only what the kernel IR fuses is fused.
  if (triple.isNVPTX()) options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  options.FunctionSections = options.DataSections = is_bare;
  // A debugger walks the stack by `.debug_frame`, which is never loaded and which stripping removes.
  options.ForceDwarfFrameSection = !is_bare && triple.isOSBinFormatELF();
  options.EmitStackSizeSection = is_bare && triple.isOSBinFormatELF();
  return std::unique_ptr<llvm::TargetMachine>(
      found->createTargetMachine(triple, target.cpu, target.features, options,
                                 is_bare ? llvm::Reloc::Static : llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

Machine describe_machine(std::string triple, std::string cpu, std::string features) {
  Machine target{std::move(triple), std::move(cpu), std::move(features)};
  const auto machine = target_machine_for(target);
  const llvm::Triple& kind = machine->getTargetTriple();
  target.index_bytes = target.pointer_bytes = static_cast<int>(machine->getPointerSize(0));
  const auto describe = kind.isX86()       ? describe_x86
                        : kind.isAArch64() ? describe_arm64
                        : kind.isWasm()    ? describe_wasm
                                           : describe_cortex_m;
  describe(target, *machine);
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
  Passes passes(machine.getTargetTriple());
  // NVIDIA's driver takes text.
  const auto kind =
      machine.getTargetTriple().isNVPTX() ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  ensure(!machine.addPassesToEmitFile(passes, out, nullptr, kind), "LLVM can write objects");
  passes.run(module);
  return std::string(bytes);
}

}  // namespace clew::native
