// Learning the cart-pole's dynamics from samples of its true equations.
#pragma once

#include <clew/model.h>

namespace mpc {

/// Trains a small network. The model takes `state` [4] and `force` [1], and gives `next` [4].
clew::Model learn_dynamics(int64_t steps);

}  // namespace mpc
