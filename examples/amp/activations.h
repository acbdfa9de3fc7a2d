// The activations and gates that a .nam file can name.
#pragma once

#include "setting.h"
#include "wavenet.h"

namespace amp {

/// From a name, or from an object with a "type" and parameters.
Activation read_activation(Setting setting, int64_t channels);

/// These take twice as many channels as they give: the second half controls the first.
Activation gated(const Activation& activation, const Activation& gate);
Activation blended(const Activation& activation, const Activation& share);

}  // namespace amp
