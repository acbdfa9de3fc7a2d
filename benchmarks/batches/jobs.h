// Jobs on many independent items. Each is written in Clew in several styles, and once by hand.
#pragma once

#include <functional>
#include <span>
#include <vector>

namespace batches {

using Floats = std::span<const float>;
/// Does the job on the data that it was made with, which must outlive it. The result lasts until the next call.
using Work = std::function<Floats()>;

/// Mandelbrot's set: the steps until each point of a square escapes.
inline constexpr int image_side = 512, most_steps = 256;
struct Plane {
  std::vector<float> x, y;
};

/// MPPI: improves a plan of forces by noisy rollouts, weighted by their costs. The noise is [horizon, rollouts].
inline constexpr int rollouts = 1024, horizon = 50;
inline constexpr float time_step = 0.02F, temperature = 10, most_force = 10;
struct Control {
  std::vector<float> start, plan, noise;
};

template <class Number>
struct Pole {
  Number x, speed, angle, spin;
};

template <class Number>
Pole<Number> step(const Pole<Number>& p, const Number& force, const Number& sine, const Number& cosine) {
  const Number push = (force + 0.05F * p.spin * p.spin * sine) / 1.1F;
  const Number turn = (9.8F * sine - cosine * push) / (0.6667F - 0.04545F * cosine * cosine);
  return {p.x + time_step * p.speed, p.speed + time_step * (push - 0.04545F * turn * cosine),
          p.angle + time_step * p.spin, p.spin + time_step * turn};
}

template <class Number>
Number with_cost(const Number& cost, const Pole<Number>& p, const Number& cosine) {
  return cost + p.x * p.x + 10 * (1 - cosine) + 0.1F * p.spin * p.spin;
}

/// Learned dynamics: from the state and the force, through two layers with tanh, to the state's change.
inline constexpr int hidden = 32;
struct Network {
  std::vector<float> first, second, last;
};

/// One step of a fluid by the material point method, as in Taichi's mpm88. The result is the new volumes.
inline constexpr int particles = 8192, grid_side = 128;
inline constexpr float cell = 1.F / grid_side, fluid_step = 2e-4F, mass = cell * cell / 4, gravity = 9.8F;
inline constexpr float stiffness = -fluid_step * 4 * 400 * mass / (cell * cell);
struct Particles {
  /// [n, 2], [n, 2], [n, 2, 2] and [n].
  std::vector<float> position, velocity, affine, volume;
};

namespace by_hand {

Work mandelbrot(const Plane& plane);
Work cart_pole(const Control& control);
Work learned(const Control& control, const Network& network);
Work fluid(const Particles& start);

}  // namespace by_hand

namespace in_clew {

Work mandelbrot_by_vmap(const Plane& plane, int threads);
Work mandelbrot_by_masks(const Plane& plane, int threads);
Work cart_pole_by_vmap(const Control& control, int threads);
Work cart_pole_by_vectors(const Control& control, int threads);
Work cart_pole_by_rows(const Control& control, int threads);
Work learned(const Control& control, const Network& network, int threads);
Work fluid_by_rows(const Particles& start, int threads);
Work fluid_by_vectors(const Particles& start, int threads);

}  // namespace in_clew
}  // namespace batches
