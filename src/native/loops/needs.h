// The most memory that a program can ask for, where the sizes of its inputs have limits.
#pragma once

#include <map>

#include "native/kernel/loops.h"

namespace clew::native {

/// In bytes. The runtime still checks each request, so these only decide whether one fails.
struct Needs {
  /// By their numbers. Those of state are the indices by which code asks for its parts.
  std::map<int64_t, int64_t> slots, outputs, states;
  /// If not empty: why there is no limit.
  std::string unlimited;

  /// Widens these to cover another program's too.
  void cover(const Needs& other);
};

/// Memory has been planned.
Needs needs_of(LoopProgram& program, int64_t workers);

}  // namespace clew::native
