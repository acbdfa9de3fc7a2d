// Chooses the stages whose small last axes are better unrolled than vectorised.
#pragma once

#include "native/kernel/picker.h"
#include "native/kernel/program.h"
#include "native/machine/machine.h"

namespace clew::native {

/// The stages that a tensor has in a loop's two buffers.
struct CarriedStages {
  Stage *first = nullptr, *current = nullptr, *next = nullptr, *last = nullptr;
};

struct SmallAxes {
  /// For each chosen stage: how many of its first axes stay.
  std::unordered_map<const Stage*, size_t> long_ranks;
  /// The state that is chosen, by each of its four stages.
  std::unordered_map<const Stage*, CarriedStages> carried;
};

/// Stages that read each other are chosen together, or not at all.
SmallAxes choose_small_axes(Program& program, const Machine& machine, Picker& picker);

}  // namespace clew::native
