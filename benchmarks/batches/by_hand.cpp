// The jobs in plain C++, vectorised by hand or by Eigen.
#include <immintrin.h>

#include <Eigen/Core>
#include <array>
#include <cstring>

#include "jobs.h"

namespace batches::by_hand {
namespace {

using Plan = Eigen::Vector<float, horizon>;
using Noise = Eigen::Map<const Eigen::Matrix<float, rollouts, horizon>>;
using Costs = Eigen::Array<float, rollouts, 1>;

Plan improved(const Control& control, const Costs& costs) {
  const Costs weights = ((costs.minCoeff() - costs) / temperature).exp();
  return Plan::Map(control.plan.data()) + Noise(control.noise.data()).transpose() * (weights / weights.sum()).matrix();
}

[[gnu::flatten]] Plan roll_out(const Control& control) {
  constexpr int lanes = 32;
  using Lanes = Eigen::Array<float, lanes, 1>;
  const Noise noise(control.noise.data());
  const auto start = [&](int i) { return Lanes::Constant(control.start[i]); };
  Costs costs;
  for (int first = 0; first < rollouts; first += lanes) {
    Pole<Lanes> pole{start(0), start(1), start(2), start(3)};
    Lanes cost = Lanes::Zero();
    for (int t = 0; t < horizon; ++t) {
      const Lanes cosine = pole.angle.cos();
      cost = with_cost(cost, pole, cosine);
      const auto force = control.plan[t] + noise.block<lanes, 1>(first, t).array();
      pole = step<Lanes>(pole, force.max(-most_force).min(most_force), pole.angle.sin(), cosine);
    }
    costs.segment<lanes>(first) = cost;
  }
  return improved(control, costs);
}

using Node = std::array<float, 3>;
using Grid = std::vector<Node>;

/// Gives `visitor` each of the nine nodes around a position, its weight, and the way to it.
void for_each_node(Grid& grid, const float* position, const auto& visitor) {
  std::array<int, 2> base;
  std::array<float, 2> rest;
  std::array<std::array<float, 3>, 2> weights;
  for (const int axis : {0, 1}) {
    base[axis] = static_cast<int>(position[axis] / cell - 0.5F);
    const float f = rest[axis] = position[axis] / cell - base[axis];
    weights[axis] = {0.5F * (1.5F - f) * (1.5F - f), 0.75F - (f - 1) * (f - 1), 0.5F * (f - 0.5F) * (f - 0.5F)};
  }
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      visitor(grid[(base[0] + i) * grid_side + base[1] + j], weights[0][i] * weights[1][j], (i - rest[0]) * cell,
              (j - rest[1]) * cell);
    }
  }
}

void settle(Grid& grid) {
  const auto wall = [](int i, float v) { return (i < 3 && v < 0) || (i > grid_side - 3 && v > 0) ? 0 : v; };
  for (int i = 0; i < grid_side; ++i) {
    for (int j = 0; j < grid_side; ++j) {
      auto& [u, v, weight] = grid[i * grid_side + j];
      if (weight > 0) u /= weight, v /= weight;
      u = wall(i, u), v = wall(j, v - fluid_step * gravity);
    }
  }
}

void advance(const Particles& from, Grid& grid, Particles& to) {
  std::ranges::fill(grid, Node{});
  for (size_t p = 0; p < particles; ++p) {
    const float stress = stiffness * (from.volume[p] - 1), u = from.velocity[2 * p], v = from.velocity[2 * p + 1];
    std::array<float, 4> c;
    std::memcpy(c.data(), &from.affine[4 * p], sizeof c);
    for_each_node(grid, &from.position[2 * p], [&](Node& node, float weight, float a, float b) {
      node[0] += weight * (mass * u + (stress + mass * c[0]) * a + mass * c[1] * b);
      node[1] += weight * (mass * v + mass * c[2] * a + (stress + mass * c[3]) * b);
      node[2] += weight * mass;
    });
  }
  settle(grid);
  for (size_t p = 0; p < particles; ++p) {
    std::array<float, 2> v{};
    std::array<float, 4> c{};
    for_each_node(grid, &from.position[2 * p], [&](const Node& node, float weight, float a, float b) {
      for (const int k : {0, 1}) {
        const float share = weight * node[k];
        v[k] += share, c[2 * k] += 4 / (cell * cell) * share * a, c[2 * k + 1] += 4 / (cell * cell) * share * b;
      }
    });
    for (const int k : {0, 1})
      to.velocity[2 * p + k] = v[k], to.position[2 * p + k] = from.position[2 * p + k] + fluid_step * v[k];
    std::memcpy(&to.affine[4 * p], c.data(), sizeof c);
    to.volume[p] = from.volume[p] * (1 + fluid_step * (c[0] + c[3]));
  }
}

}  // namespace

Work mandelbrot(const Plane& plane) {
  return [&plane, image = std::vector<float>(plane.x.size())]() mutable {
    using Reals [[gnu::vector_size(32)]] = float;
    using Counts [[gnu::vector_size(32)]] = int;
    for (size_t i = 0; i < image.size(); i += 8) {
      Reals x{}, y{}, a, b;
      std::memcpy(&a, &plane.x[i], sizeof a), std::memcpy(&b, &plane.y[i], sizeof b);
      Counts steps{};
      for (int trip = 0; trip < most_steps; ++trip) {
        const Counts live = x * x + y * y <= 4;
        if (_mm256_movemask_ps(reinterpret_cast<__m256>(live)) == 0) break;
        const Reals next = x * x - y * y + a;
        steps -= live, y = 2 * x * y + b, x = next;
      }
      const Reals result = __builtin_convertvector(steps, Reals);
      std::memcpy(&image[i], &result, sizeof result);
    }
    return Floats(image);
  };
}

Work cart_pole(const Control& control) {
  return [&control, plan = Plan()]() mutable { return plan = roll_out(control), Floats(plan.data(), horizon); };
}

Work learned(const Control& control, const Network& network) {
  using Matrix = Eigen::MatrixXf;
  const auto weights = [](const std::vector<float>& rows, int columns) -> Matrix {
    return Matrix::Map(rows.data(), columns, std::ssize(rows) / columns).transpose();
  };
  return [&control, a = weights(network.first, hidden), b = weights(network.second, hidden),
          c = weights(network.last, 4), state = Matrix(rollouts, 5), first = Matrix(rollouts, hidden),
          second = Matrix(rollouts, hidden), plan = Plan()]() mutable {
    Costs costs = Costs::Zero();
    for (int i = 0; i < 4; ++i) state.col(i).setConstant(control.start[i]);
    for (int t = 0; t < horizon; ++t) {
      state.col(4) = Noise(control.noise.data()).col(t).array() + control.plan[t];
      first.noalias() = state * a, first = first.array().tanh();
      second.noalias() = first * b, second = second.array().tanh();
      state.leftCols(4).noalias() += time_step * second * c;
      costs += state.leftCols<4>().rowwise().squaredNorm().array();
    }
    return plan = improved(control, costs), Floats(plan.data(), horizon);
  };
}

Work fluid(const Particles& start) {
  return [&start, grid = Grid(size_t{grid_side} * grid_side), next = start]() mutable {
    return advance(start, grid, next), Floats(next.volume);
  };
}

}  // namespace batches::by_hand
