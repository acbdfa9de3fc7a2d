#include "native/codegen/compiler.h"

#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

#include "native/codegen/cache.h"
#include "native/codegen/entry.h"
#include "types/fail.h"

namespace clew::native {
namespace {

// Vectorising, unrolling and most folding are done by now, so LLVM is only asked to tidy and to hoist. The entry's
// small loops are unrolled as well, after which its small tensors become registers.
constexpr const char* kKernelPasses = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";
constexpr const char* kEntryPasses =
    "sroa,early-cse,simplifycfg,loop(loop-unroll-full),instsimplify,sroa,early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";

std::unique_ptr<llvm::TargetMachine> machine_for(const Target& target) {
  static const bool is_ready = !llvm::InitializeNativeTarget() && !llvm::InitializeNativeTargetAsmPrinter();
  const llvm::Triple triple(target.triple);
  std::string problem;
  const llvm::Target* found = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (!is_ready || !found) fail("cannot compile for {}: {}", target.triple, problem);
  const std::unique_ptr<llvm::MCSubtargetInfo> processors(found->createMCSubtargetInfo(triple, "", ""));
  if (!processors->isCPUStringValid(target.cpu)) fail("there is no processor named \"{}\"", target.cpu);
  return std::unique_ptr<llvm::TargetMachine>(
      found->createTargetMachine(triple, target.cpu, target.features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

void optimise(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::FunctionPassManager for_kernels, for_entry;
  llvm::cantFail(builder.parsePassPipeline(for_kernels, kKernelPasses));
  llvm::cantFail(builder.parsePassPipeline(for_entry, kEntryPasses));
  for (llvm::Function& function : module) {
    if (!function.isDeclaration())
      (function.getName() == kEntryName ? for_entry : for_kernels).run(function, functions);
  }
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

/// Unless `dump` is empty, also writes files whose names start with it.
std::string optimise_and_emit(llvm::Module& module, llvm::TargetMachine& machine, const std::string& dump) {
  std::string problems;
  if (llvm::raw_string_ostream out(problems); llvm::verifyModule(module, &out)) throw InternalError(problems);
  optimise(module, machine);
  if (dump.empty()) return emit_object(module, machine);
  std::string text;
  llvm::raw_string_ostream(text) << module;
  std::ofstream(dump + ".ll") << text;
  std::string object = emit_object(module, machine);
  std::ofstream(dump + ".o", std::ios::binary) << object;
  return object;
}

}  // namespace

const Target& host_target() {
  static const Target host = [] {
    const char* named = std::getenv("CLEW_CPU");
    llvm::SubtargetFeatures features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) features.AddFeature(feature.first(), feature.second);
    Target target{llvm::sys::getProcessTriple(), named ? named : llvm::sys::getHostCPUName().str(),
                  named ? "" : features.getString()};
    const auto machine = machine_for(target);
    const auto has = [&](const char* feature) { return machine->getMCSubtargetInfo()->checkFeatures(feature); };
    const bool is_x86 = machine->getTargetTriple().isX86();
    target.vector_bytes = !is_x86 ? 16 : has("+avx512bw") ? 64 : has("+avx2") ? 32 : 16;
    target.vector_registers = !is_x86 || target.vector_bytes == 64 ? 32 : 16;
    target.has_byte_dot = is_x86 && has(target.vector_bytes == 64 ? "+avx512vnni" : "+avxvnni");
    return target;
  }();
  return host;
}

ObjectCode compile_program(Program& program) {
  const Target& target = program.target;
  const auto machine = machine_for(target);
  llvm::LLVMContext context;
  llvm::Module module("model", context);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  ObjectCode code{.constants = emit_entry(module, program)};
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    // Some processors' models turn on a second instruction scheduler, which takes quadratic time and gains nothing.
    if (machine->getTargetTriple().isX86()) function.addFnAttr("tune-cpu", "generic");
    for (const char* limit : {"prefer-vector-width", "min-legal-vector-width"}) {
      function.addFnAttr(limit, std::to_string(8 * target.vector_bytes));
    }
  }
  if (const char* folder = std::getenv("CLEW_DUMP_DIR")) {
    static std::atomic<int> dumps;
    code.bytes = optimise_and_emit(module, *machine, fmt::format("{}/model{}", folder, dumps++));
    return code;
  }
  // The unoptimised IR says all that the graph and the options have to say, whichever build of Clew wrote it.
  llvm::SmallString<0> source;
  llvm::raw_svector_ostream out(source);
  llvm::WriteBitcodeToFile(module, out);
  out << LLVM_VERSION_STRING << target.cpu << target.features << kKernelPasses << kEntryPasses;
  code.bytes = cached_object(source.str(), [&] { return optimise_and_emit(module, *machine, ""); });
  return code;
}

}  // namespace clew::native
