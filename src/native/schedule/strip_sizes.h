// Chooses whether strips pay for a loop, and how many items they have.
#pragma once

#include "native/kernel/picker.h"
#include "native/machine/machine.h"
#include "native/schedule/items.h"

namespace clew::native {

struct StripSizes {
  /// The axes that are cut. A strip has `length` items along the last, and one along each of the others.
  ItemAxes items;
  int64_t length = 1;
  /// If not 0, an item is only scalars. Each is then a few vectors of this many lanes, which stay in registers.
  int lanes = 0;
  /// For one trip of one strip.
  int64_t cycles = 0;
};

std::optional<StripSizes> choose_strips(const LoopSurvey& survey, const Machine& machine, Picker& picker);
/// For a GPU, where a strip is one item and one thread. With no axes of items, one thread runs the whole loop.
std::optional<StripSizes> choose_threads(const LoopSurvey& survey, ItemAxes items, Picker& picker);

}  // namespace clew::native
