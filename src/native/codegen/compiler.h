// From a scheduled program to an object file.
#pragma once

#include <string>

#include "native/kernel/loops.h"

namespace clew::native {

/// This machine, or the processor that the environment variable `CLEW_CPU` names.
const Machine& host_machine();

struct ObjectCode {
  /// Defines a `clew_entry`. Without a hidden name, it may be an archive of several object files.
  std::string bytes;
  /// What that expects as its context's constants.
  std::vector<Array> constants;
  /// For a GPU: a `clew_gpu_code`.
  Array gpu_code;
};

/// With a `hidden_name`, the entry has that name and is seen only within the library that it is linked into.
/// If the environment variable `CLEW_DUMP_DIR` names a folder, writes the LLVM IR and the object file there.
ObjectCode compile_program(LoopProgram& program, const std::string& hidden_name = {});

}  // namespace clew::native
