#include "native/codegen/compiler.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Verifier.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

#include "native/cache/store.h"
#include "native/codegen/entry.h"
#include "native/codegen/names.h"
#include "native/codegen/optimiser.h"
#include "native/codegen/partitions.h"
#include "native/codegen/target_machine.h"
#include "types/fail.h"

namespace clew::native {
namespace {

// Vectorising, unrolling and most folding are done by now, so LLVM is only asked to tidy and to hoist. The entry's
// small loops are unrolled as well, after which its small tensors become registers.
constexpr const char* kKernelPasses = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";
constexpr const char* kEntryPasses =
    "sroa,early-cse,simplifycfg,loop(loop-unroll-full),instsimplify,sroa,early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm)";

/// A processor with no vectors takes one instruction at a time, so those of a short loop's counter count too.
std::string kernel_passes(const Machine& target) {
  if (target.has_vectors) return kKernelPasses;
  return fmt::format(
      "scalarizer<load-store>,{},loop-unroll<O2;partial;no-runtime>,instcombine<no-verify-fixpoint>,simplifycfg",
      kKernelPasses);
}

/// LLVM 22 can write too many bytes for a masked store of one lane whose value is truncated, so none reaches it.
void unmask_single_stores(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* store = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!store || store->getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
    auto* mask = llvm::dyn_cast<llvm::Constant>(store->getArgOperand(2));
    const llvm::APInt lanes = mask ? llvm::possiblyDemandedEltsInMask(mask) : llvm::APInt();
    if (lanes.popcount() != 1) continue;
    llvm::IRBuilder<> ir(store);
    llvm::Value* element = ir.CreateExtractElement(store->getArgOperand(0), lanes.countr_zero());
    llvm::Value* address = ir.CreateConstGEP1_64(element->getType(), store->getArgOperand(1), lanes.countr_zero());
    ir.CreateAlignedStore(element, address, llvm::Align(1));
    store->eraseFromParent();
  }
}

void optimise(llvm::Module& module, llvm::TargetMachine& machine, const Machine& target) {
  optimise_functions(module, machine, [&](const llvm::Function& function) {
    return function.getReturnType()->isVoidTy() ? kernel_passes(target) : kEntryPasses;
  });
  std::ranges::for_each(module, unmask_single_stores);
}

/// Unless `dump` is empty, also writes files whose names start with it.
std::string optimise_and_emit(llvm::Module& module, const Machine& target, const std::string& dump) {
  const auto owner = target_machine_for(target);
  llvm::TargetMachine& machine = *owner;
  std::string problems;
  if (llvm::raw_string_ostream out(problems); llvm::verifyModule(module, &out)) throw InternalError(problems);
  optimise(module, machine, target);
  if (dump.empty()) return emit_object(module, machine);
  std::string text;
  llvm::raw_string_ostream(text) << module;
  std::ofstream(dump + ".ll") << text;
  std::string object = emit_object(module, machine);
  std::ofstream(dump + ".o", std::ios::binary) << object;
  return object;
}

}  // namespace

const Machine& host_machine() {
  static const Machine host = [] {
    const char* named = std::getenv("CLEW_CPU");
    llvm::SubtargetFeatures features;
    for (const auto& feature : llvm::sys::getHostCPUFeatures()) features.AddFeature(feature.first(), feature.second);
    Machine machine = describe_machine(llvm::sys::getProcessTriple(), named ? named : llvm::sys::getHostCPUName().str(),
                                       named ? "" : features.getString());
    if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) machine.level2_cache = bytes;
    if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_LINESIZE); bytes > 0) machine.cache_line = bytes;
    return machine;
  }();
  return host;
}

ObjectCode compile_program(LoopProgram& program, const std::string& hidden_name) {
  const Machine& target = program.machine;
  const auto machine = target_machine_for(target);
  llvm::LLVMContext context;
  const auto owner = make_module(context, *machine);
  llvm::Module& module = *owner;
  ObjectCode code = emit_entry(module, program);
  if (!hidden_name.empty()) {
    llvm::Function& entry = *module.getFunction(kEntryName);
    entry.setName(hidden_name);
    // On Windows all is hidden unless it is exported, and to say so would take a directive that MSVC lacks.
    if (!module.getTargetTriple().isOSWindows()) entry.setVisibility(llvm::GlobalValue::HiddenVisibility);
  }
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    function.setDoesNotThrow();
    if (!target.stack_probe.empty()) function.addFnAttr("probe-stack", target.stack_probe);
    // Windows cannot walk a stack without these, as a debugger or a crash report does.
    if (machine->getTargetTriple().isOSWindows()) function.setUWTableKind(llvm::UWTableKind::Default);
    // Some processors' models turn on a second instruction scheduler, which takes quadratic time and gains nothing.
    if (machine->getTargetTriple().isX86()) function.addFnAttr("tune-cpu", "generic");
    for (const char* limit : {"prefer-vector-width", "min-legal-vector-width"}) {
      function.addFnAttr(limit, std::to_string(8 * target.vector_bytes));
    }
  }
  const FunctionNames names(module, program.source);
  if (const char* folder = std::getenv("CLEW_DUMP_DIR")) {
    names.fill_in(module);
    static std::atomic<int> dumps;
    code.bytes = optimise_and_emit(module, target, fmt::format("{}/model{}", folder, dumps++));
    return code;
  }
  // The unoptimised IR says all that the code depends on, so this also serves other weights and other builds of Clew.
  llvm::SmallString<0> source;
  llvm::raw_svector_ostream out(source);
  llvm::WriteBitcodeToFile(module, out);
  const size_t bitcode_bytes = source.size();
  out << LLVM_VERSION_STRING << target.cpu << target.features << kernel_passes(target) << kEntryPasses << "unmask";
  const Digest key = digest_of(source.str());
  std::optional<std::string> kept = find_entry(key);
  if (!kept) {
    // A library wants one object file, whose kernels are local to it.
    kept = compile_in_parts(module, source.str().take_front(bitcode_bytes), hidden_name.empty() ? program.compilers : 1,
                            [&](llvm::Module& part) { return optimise_and_emit(part, target, ""); });
    keep_entry(key, *kept);
  }
  code.bytes = std::move(*kept);
  names.fill_in(code.bytes);
  return code;
}

}  // namespace clew::native
