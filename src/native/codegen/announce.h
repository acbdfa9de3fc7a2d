// Tells debuggers and profilers where generated functions lie in this process.
#pragma once

#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>

#include <string>
#include <string_view>
#include <vector>

namespace clew::native {

/// A function that an ELF object file defines. All lie in one section.
struct DefinedFunction {
  std::string name;
  uint64_t offset = 0, bytes = 0;
  bool is_global = false;
};
std::vector<DefinedFunction> functions_in(std::string_view object);

/// Whether `CLEW_PERF_MAP` asks for a map file. That cannot take a name back, so no code may then be unloaded.
bool writes_perf_map();

/// While it lives, debuggers know an object file whose functions have been loaded at `start`.
class Announcement {
 public:
  /// Also adds the functions to perf's map, if there is one.
  Announcement(std::string_view object, uint64_t start);
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;
  ~Announcement();

 private:
  std::string image_;
  jit_code_entry entry_{};
};

}  // namespace clew::native
