// Copies constants into the panels that a schedule asks for.
#pragma once

#include "native/schedule/schedule.h"

namespace clew::native {

Array pack_weights(const PackedWeights& weights);

}  // namespace clew::native
