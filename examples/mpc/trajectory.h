// What the cart-pole did, as a table and as pictures.
#pragma once

#include <string>
#include <vector>

namespace mpc {

/// A state, and the force that was applied from then on.
struct Moment {
  double time, position, angle, velocity, spin, force;
};
using Trajectory = std::vector<Moment>;

std::string as_csv(const Trajectory& trajectory);
/// Some moments side by side, for a terminal.
std::string as_text(const Trajectory& trajectory);
/// The pole at every moment, with the path of its tip and a cart that moves.
std::string as_svg(const Trajectory& trajectory);

}  // namespace mpc
