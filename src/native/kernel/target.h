// What the scheduler and the code generator know about the machine.
#pragma once

#include <string>

namespace clew::native {

/// Up to this stride, one wide load and a shuffle beat a gather.
constexpr int kMaxShuffledStride = 4;
/// Past that stride, this many loads from neighbouring positions are done together, as a transposition in registers.
constexpr int kTransposedRows = 4;

struct Target {
  /// As LLVM spells them.
  std::string triple, cpu, features;
  int vector_bytes = 16;
  int vector_registers = 16;
  bool has_fma = false;
  /// Whether `Op::dot_bytes` is one instruction.
  bool has_byte_dot = false;
};

}  // namespace clew::native
