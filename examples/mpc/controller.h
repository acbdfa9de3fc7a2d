// Model-predictive control of the cart-pole: improve a plan, apply its first step, and keep the rest.
#pragma once

#include "cart_pole.h"
#include "ilqr.h"

namespace mpc {

inline constexpr int64_t horizon = 40, iterations = 3;

/// A control may be any number, and this keeps its force within the motor's limit.
inline Floats force_of(const Floats& control) { return largest_force * np::tanh(control); }

struct Controller {
  /// From a state and a force to the next state.
  TypedModel<Floats(Floats, Floats)> network;

  /// The plan is [horizon, 1]. Gives the plan for the next call, and the force to apply now.
  ScanReturn<Floats, Floats> operator()(const Floats& plan, const Floats& state) const {
    const Ilqr ilqr{
        .state_size = 4,
        .dynamics = [&](const Floats& point) { return network(point[slice(0, 4)], force_of(point[slice(4)])); },
        .cost = [](const Floats& point) { return np::sum(Floats{1, 1, 0.1, 0.02, 1} * point * point); }};
    const Floats better = ilqr.improve(state, plan, iterations);
    return {named("next_plan", np::pad(better[slice(1)], {{0, 1}, {0, 0}})), named("force", force_of(better[0]))};
  }
};

}  // namespace mpc
