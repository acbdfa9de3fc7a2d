// Particles that orbit a soft centre of gravity. One step serves two ways of storing them.
#pragma once

#include <clew/clew.h>

namespace particles {

using namespace clew;
using Floats = Tensor<float>;
using Columns = std::tuple<Floats, Floats, Floats, Floats>;

/// 64 bits: two coordinates in [-2, 2), and a velocity whose components share a 6-bit exponent.
struct Particle {
  quant::Fixed<16, 2.0> x, y;
  quant::Shared<quant::Float<6, 13>> vx, vy;
};
using Packed = Tensor<quant::BitStruct<Particle>>;

/// 128 bits, behind the same interface.
struct Plain {
  Floats x, y, vx, vy;

  static Plain pack(const Columns& columns) { return std::make_from_tuple<Plain>(columns); }
  Columns unpack() const { return {x, y, vx, vy}; }
  size_t bytes() const { return 4 * x.array().bytes(); }
};

inline constexpr float time_step = 0.01F, gravity = 0.25F, softening = 0.05F;

template <class State>
State step(const State& state) {
  auto [x, y, vx, vy] = state.unpack();
  const Floats squared = x * x + y * y + softening;
  const Floats pull = gravity * time_step / (squared * op::Sqrt(squared));
  vx -= pull * x;
  vy -= pull * y;
  return State::pack({x + vx * time_step, y + vy * time_step, vx, vy});
}

template <class State>
State simulate(const State& state, const Tensor<int64_t>& steps) {
  return For(steps, state, step<State>);
}

}  // namespace particles
