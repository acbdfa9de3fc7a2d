// What the compiler knows about a stream's state that stays in its own memory, where generated code changes it.
#pragma once

#include <cstddef>

#include "native/runtime/abi.h"

namespace clew::native {

/// How a piece of state passes from one call to the next.
struct Carry {
  enum Kind : uint8_t { alternated, appended, updated } kind = alternated;
  /// The slowest axis in memory.
  size_t outermost = 0;

  bool is_resident() const { return kind != alternated; }
};

struct Resident {
  enum Part : uint8_t {
    elements = CLEW_STATE_ELEMENTS,
    values = CLEW_JOURNAL_VALUES,
    positions = CLEW_JOURNAL_POSITIONS
  };
  static int64_t output_index(size_t state, Part part) {
    return -1 - static_cast<int64_t>(state * CLEW_STATE_PARTS + part);
  }
};

}  // namespace clew::native
