// Model predictive path integral control: try many noisy plans, and average them by how well they do.
#pragma once

#include <clew/clew.h>
#include <clew/transforms.h>

#include "mpc/cart_pole.h"

namespace mppi {

using namespace clew;
using mpc::Floats;

inline constexpr int64_t horizon = 30;
inline constexpr float spread = 4, temperature = 2;

inline Floats cost_of_moment(const Floats& state) {
  return 10 * (1 - np::cos(state[mpc::angle])) + np::square(state[mpc::position]) +
         0.1 * (np::square(state[mpc::velocity]) + np::square(state[mpc::spin]));
}

/// One rollout. Under `vmap` on a GPU, this whole loop is one thread.
inline Floats cost_of_plan(const Floats& start, const Floats& forces) {
  using Rollout = std::pair<Floats, Floats>;
  const auto step = [&](const Tensor<int64_t>& t, const Rollout& so_far) {
    const Floats state = mpc::true_step(so_far.first, forces[{t, new_axis}]);
    return Rollout(state, so_far.second + cost_of_moment(state));
  };
  return For(horizon, Rollout(start, 0), step).second;
}

/// From the last plan and the state, to the plan for the next step and the force for this one.
struct Controller {
  int64_t rollouts;

  ScanReturn<Floats, Floats> operator()(const Floats& plan, const Floats& state) const {
    const Floats noise = op::RandomNormal<float>({.scale = spread, .seed = 1, .shape = {rollouts, horizon}});
    const Floats plans = np::clip(plan + noise, -mpc::largest_force, mpc::largest_force);
    const Floats costs = vmap([&](const Floats& forces) { return cost_of_plan(state, forces); })(plans);
    const Floats better = op::MatMul(op::Softmax(-costs / temperature), plans);
    return {op::Concat({better[slice(1, horizon)], Floats{0}}, {.axis = 0}), better[slice(0, 1)]};
  }
};

}  // namespace mppi
