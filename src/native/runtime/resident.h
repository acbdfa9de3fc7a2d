// What the compiler knows about a stream's state that stays in its own memory, where generated code changes it.
#pragma once

#include <cstddef>

#include "native/runtime/abi.h"

namespace clew::native {

/// How a piece of state passes from one call to the next.
struct Carry {
  enum Kind : uint8_t {
    /// As an output, and then an input. It alone is not resident.
    passed,
    /// Written whole: beside the old value, or if it is small, over it once nothing can fail.
    alternated,
    replaced,
    appended,
    updated,
    ring,
    backward_ring,
  } kind = passed;
  /// The slowest axis in memory.
  size_t outermost = 0;

  bool is_resident() const { return kind != passed; }
  clew_layout layout() const {
    return {static_cast<int64_t>(outermost), kind == ring ? 1 : kind == backward_ring ? -1 : 0};
  }
};

struct Resident {
  enum Part : uint8_t {
    elements = CLEW_STATE_ELEMENTS,
    spare = CLEW_STATE_SPARE,
    sizes = CLEW_STATE_SIZES,
    values = CLEW_JOURNAL_VALUES,
    positions = CLEW_JOURNAL_POSITIONS,
    /// No memory of its own, but `clew_state::marks`.
    marks = CLEW_STATE_PARTS,
  };
  /// The marks.
  static constexpr int64_t kStart = CLEW_RING_START, kPeriod = CLEW_RING_PERIOD, kSaved = CLEW_JOURNAL_LENGTH,
                           kRoomToSave = CLEW_JOURNAL_ROOM;

  static int64_t output_index(size_t state, Part part) {
    return -1 - static_cast<int64_t>(state * CLEW_STATE_PARTS + part);
  }
};

}  // namespace clew::native
