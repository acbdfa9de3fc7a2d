// The systems that a library may be for.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "native/runtime/tables.h"

namespace clew::native {

struct Platform {
  /// As users spell it, and as LLVM does.
  std::string_view name, triple;
  /// The runtime, as bitcode. The second is empty if a library for this platform cannot use a GPU.
  std::string_view runtime, runtime_with_gpu;
  /// The processor of a library that names none, and the least that there is, on which the runtime has to work.
  std::string_view usual_cpu, least_cpu;
  /// What a library may use beyond that, as it can check for them. With none, code is for exactly one processor, and
  /// that is the usual one or `other_cpu`.
  std::span<const clew_feature> features;
  std::string_view other_cpu;
  /// What all of its processors have, beyond what LLVM gives them.
  std::string_view given_features;

  enum Form : uint8_t { elf, coff, mach_o, wasm_module } form = elf;
  /// What comes around a library's name.
  std::string_view prefix = "lib", suffix = ".a";
  bool has_shared_libraries = false;
  /// Whether its programs always link a compiler's own library, so that code may call that.
  bool has_helpers = false;
  /// With no operating system: code lies where it is linked, and memory is scarce.
  bool is_bare = false;
};

/// Any usual spelling of a triple will do. An empty one is this machine's.
const Platform& platform_named(const std::string& triple);

}  // namespace clew::native
