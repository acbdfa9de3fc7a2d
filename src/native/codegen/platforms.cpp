#include "native/codegen/platforms.h"

#include <fmt/ranges.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include <ranges>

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

// Bitcode is read in words.
alignas(4) constexpr char kX86Linux[] =
#include "x86_64-unknown-linux-gnu.bc.inc"
    ;
alignas(4) constexpr char kArmLinux[] =
#include "aarch64-unknown-linux-gnu.bc.inc"
    ;
alignas(4) constexpr char kX86LinuxWithGpu[] =
#include "x86_64-gpu.bc.inc"
    ;
alignas(4) constexpr char kArmLinuxWithGpu[] =
#include "aarch64-gpu.bc.inc"
    ;
alignas(4) constexpr char kWindows[] =
#include "x86_64-pc-windows-gnu.bc.inc"
    ;
alignas(4) constexpr char kArmMac[] =
#include "arm64-apple-macosx11.bc.inc"
    ;
alignas(4) constexpr char kX86Mac[] =
#include "x86_64-apple-macosx10.15.bc.inc"
    ;
alignas(4) constexpr char kWasm[] =
#include "wasm32-unknown-unknown.bc.inc"
    ;
alignas(4) constexpr char kCortexM[] =
#include "thumbv7em-none-eabihf.bc.inc"
    ;

template <size_t Size>
constexpr std::string_view bytes(const char (&literal)[Size]) {
  return {literal, Size - 1};
}

constexpr Platform kPlatforms[] = {
    {.name = "x86_64-linux-gnu",
     .triple = "x86_64-unknown-linux-gnu",
     .runtime = bytes(kX86Linux),
     .runtime_with_gpu = bytes(kX86LinuxWithGpu),
     .usual_cpu = "x86-64-v3",
     .least_cpu = "x86-64",
     .features = kX86Features,
     .has_shared_libraries = true},
    {.name = "aarch64-linux-gnu",
     .triple = "aarch64-unknown-linux-gnu",
     .runtime = bytes(kArmLinux),
     .runtime_with_gpu = bytes(kArmLinuxWithGpu),
     .usual_cpu = "generic",
     .least_cpu = "generic",
     .features = kArmFeatures,
     .has_shared_libraries = true},
    {.name = "x86_64-windows",
     .triple = "x86_64-pc-windows-gnu",
     .runtime = bytes(kWindows),
     .usual_cpu = "x86-64-v3",
     .least_cpu = "x86-64",
     .features = kX86Features,
     .form = Platform::coff,
     .prefix = "",
     .suffix = ".lib"},
    {.name = "arm64-apple-macos",
     .triple = "arm64-apple-macosx11",
     .runtime = bytes(kArmMac),
     .usual_cpu = "apple-m1",
     .least_cpu = "apple-m1",
     .form = Platform::mach_o,
     .has_helpers = true},
    {.name = "x86_64-apple-macos",
     .triple = "x86_64-apple-macosx10.15",
     .runtime = bytes(kX86Mac),
     .usual_cpu = "x86-64-v3",
     .least_cpu = "x86-64",
     .features = kX86Features,
     .form = Platform::mach_o,
     .has_helpers = true},
    {.name = "wasm32",
     .triple = "wasm32-unknown-unknown",
     .runtime = bytes(kWasm),
     .usual_cpu = "generic",
     .least_cpu = "generic",
     .given_features = "+simd128",
     .form = Platform::wasm_module,
     .prefix = "",
     .suffix = ".wasm"},
    {.name = "thumbv7em-none-eabihf",
     .triple = "thumbv7em-none-eabihf",
     .runtime = bytes(kCortexM),
     .usual_cpu = "cortex-m4",
     .least_cpu = "cortex-m4",
     .other_cpu = "cortex-m7",
     .has_helpers = true,
     .is_bare = true},
};

/// Vendors, versions and the makers of a Windows compiler do not matter.
bool is_spelling_of(const llvm::Triple& given, const llvm::Triple& known) {
  if (given.getArch() != known.getArch() || given.getObjectFormat() != known.getObjectFormat()) return false;
  if (known.isMacOSX()) return given.isMacOSX();
  if (given.getOS() != known.getOS() || given.getSubArch() != known.getSubArch()) return false;
  const bool is_open =
      (known.isOSWindows() && !given.isWindowsCygwinEnvironment()) || (known.isOSLinux() && !given.hasEnvironment());
  return is_open || given.getEnvironment() == known.getEnvironment();
}

}  // namespace

const Platform& platform_named(const std::string& triple) {
  const llvm::Triple given(llvm::Triple::normalize(triple.empty() ? llvm::sys::getProcessTriple() : triple));
  for (const Platform& platform : kPlatforms) {
    if (is_spelling_of(given, llvm::Triple(llvm::Triple::normalize(platform.triple)))) return platform;
  }
  fail("cannot make a library for \"{}\": the targets are {}", triple,
       fmt::join(kPlatforms | std::views::transform(&Platform::name), ", "));
}

}  // namespace clew::native
