// What the scheduler and the code generator know about the machine.
#pragma once

#include <string>

namespace clew::native {

struct Target {
  /// As LLVM spells them.
  std::string triple, cpu, features;
  int vector_bytes = 16;
  int vector_registers = 16;
  /// Whether `Op::dot_bytes` is one instruction.
  bool has_byte_dot = false;
};

}  // namespace clew::native
