// Weights that take work to decode, such as those of a few bits, are decoded a panel at a time for all the rows of a
// product. They stay small in memory, and the product has the tiles of one with plain weights.
#pragma once

#include "native/schedule/schedule.h"

namespace clew::native {

/// Makes an empty group the loop over panels, around their decoding and the product. False, with nothing changed, if
/// the nest is no such product. It must be normalised.
bool try_add_with_unpacking(FlatNest nest, Group& group, Scheduling& scheduling, Schedule& out);

}  // namespace clew::native
