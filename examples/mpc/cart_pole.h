// The true equations of a cart with a pole hinged on it, in SI units.
#pragma once

#include <clew/numpy.h>

namespace mpc {

using namespace clew;
using Floats = Tensor<float>;

/// The places in a state. The angle is 0 when the pole is upright, and grows as it leans forward.
inline constexpr int64_t position = 0, angle = 1, velocity = 2, spin = 3;

inline constexpr double cart_mass = 1, tip_mass = 0.3, pole_length = 0.6, gravity = 9.81;
inline constexpr double time_step = 0.05, largest_force = 15;

inline Floats rate_of_change(const Floats& state, const Floats& force) {
  const Floats sin = np::sin(state[angle]), cos = np::cos(state[angle]);
  const Floats pull = tip_mass * sin * (pole_length * np::square(state[spin]) - gravity * cos);
  const Floats acceleration = (force[0] + pull) / (cart_mass + tip_mass * sin * sin);
  return np::stack({state[velocity], state[spin], acceleration, (gravity * sin - acceleration * cos) / pole_length});
}

/// From a state [4] and a force [1] to the state one time step later, by Runge and Kutta's classic method.
inline Floats true_step(const Floats& state, const Floats& force) {
  const Floats a = rate_of_change(state, force);
  const Floats b = rate_of_change(state + time_step / 2 * a, force);
  const Floats c = rate_of_change(state + time_step / 2 * b, force);
  const Floats d = rate_of_change(state + time_step * c, force);
  return state + time_step / 6 * (a + 2 * b + 2 * c + d);
}

}  // namespace mpc
