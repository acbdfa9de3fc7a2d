#include "native/codegen/processors.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "native/codegen/compiler.h"
#include "native/codegen/target_machine.h"
#include "types/fail.h"

namespace clew::native {
namespace {

// The features that generated code can gain from, by LLVM's names. Each list holds all that its features imply.
constexpr clew_feature kX86Features[] = {
    {"sse3", CLEW_CPUID_1_ECX, 0},        {"ssse3", CLEW_CPUID_1_ECX, 9},        {"sse4.1", CLEW_CPUID_1_ECX, 19},
    {"sse4.2", CLEW_CPUID_1_ECX, 20},     {"popcnt", CLEW_CPUID_1_ECX, 23},      {"avx", CLEW_CPUID_1_ECX, 28},
    {"avx2", CLEW_CPUID_7_EBX, 5},        {"fma", CLEW_CPUID_1_ECX, 12},         {"f16c", CLEW_CPUID_1_ECX, 29},
    {"movbe", CLEW_CPUID_1_ECX, 22},      {"bmi", CLEW_CPUID_7_EBX, 3},          {"bmi2", CLEW_CPUID_7_EBX, 8},
    {"lzcnt", CLEW_CPUID_AMD_ECX, 5},     {"sse4a", CLEW_CPUID_AMD_ECX, 6},      {"fma4", CLEW_CPUID_AMD_ECX, 16},
    {"gfni", CLEW_CPUID_7_ECX, 8},        {"avxvnni", CLEW_CPUID_7_1_EAX, 4},    {"avx512f", CLEW_CPUID_7_EBX, 16},
    {"avx512dq", CLEW_CPUID_7_EBX, 17},   {"avx512cd", CLEW_CPUID_7_EBX, 28},    {"avx512bw", CLEW_CPUID_7_EBX, 30},
    {"avx512vl", CLEW_CPUID_7_EBX, 31},   {"avx512vbmi", CLEW_CPUID_7_ECX, 1},   {"avx512vbmi2", CLEW_CPUID_7_ECX, 6},
    {"avx512vnni", CLEW_CPUID_7_ECX, 11}, {"avx512bf16", CLEW_CPUID_7_1_EAX, 5}, {"avx512fp16", CLEW_CPUID_7_EDX, 23}};
constexpr clew_feature kArmFeatures[] = {{"fullfp16", CLEW_HWCAP, 10}, {"dotprod", CLEW_HWCAP, 20},
                                         {"sve", CLEW_HWCAP, 22},      {"sve2", CLEW_HWCAP2, 1},
                                         {"i8mm", CLEW_HWCAP2, 13},    {"bf16", CLEW_HWCAP2, 14}};

llvm::Triple checked_triple(const std::string& text) {
  llvm::Triple triple(llvm::Triple::normalize(text.empty() ? llvm::sys::getProcessTriple() : text));
  const auto environment = triple.getEnvironment();
  if ((triple.getArch() != llvm::Triple::x86_64 && triple.getArch() != llvm::Triple::aarch64) || !triple.isOSLinux() ||
      !triple.isOSBinFormatELF() || (environment != llvm::Triple::GNU && triple.hasEnvironment())) {
    fail("cannot make a library for \"{}\": the targets are x86_64-linux-gnu and aarch64-linux-gnu", text);
  }
  return llvm::Triple(llvm::Triple::getArchTypeName(triple.getArch()), "unknown", "linux", "gnu");
}

Processor processor_named(const llvm::Triple& triple, const std::string& name) {
  const Machine named = name == "native" ? host_machine() : Machine{triple.str(), name};
  if (llvm::Triple(named.triple).getArch() != triple.getArch())
    fail("the processor cannot be \"native\" when compiling for {}", triple.getArchName().str());
  const auto machine = target_machine_for(named);
  const auto has = [&](const std::string& feature) { return machine->getMCSubtargetInfo()->checkFeatures(feature); };
  if (triple.isX86() && named.cpu != "generic" && !has("+64bit")) fail("\"{}\" is not a 64-bit processor", name);

  Processor processor{.name = named.cpu};
  std::string features;
  for (const clew_feature& feature : triple.isX86() ? std::span<const clew_feature>(kX86Features) : kArmFeatures) {
    if (!has(std::string("+") + feature.name)) continue;
    processor.features.push_back(feature);
    features += fmt::format("{}+{}", features.empty() ? "" : ",", feature.name);
  }
  processor.target = describe_machine(triple.str(), triple.isX86() ? "x86-64" : "generic", features);
  return processor;
}

}  // namespace

std::vector<Processor> processors_for(const std::string& triple, std::vector<std::string> names) {
  const llvm::Triple checked = checked_triple(triple);
  if (names.empty()) names = {checked.isX86() ? "x86-64-v3" : "generic"};
  std::vector<Processor> processors;
  for (const std::string& name : names) {
    Processor processor = processor_named(checked, name);
    const auto is_alike = [&](const Processor& other) { return other.target.features == processor.target.features; };
    if (std::ranges::none_of(processors, is_alike)) processors.push_back(std::move(processor));
  }
  std::ranges::stable_sort(processors, std::greater(), [](const Processor& each) { return each.features.size(); });
  return processors;
}

}  // namespace clew::native
