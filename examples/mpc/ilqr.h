// The iterative linear-quadratic regulator, for any dynamics and any convex cost that Clew can differentiate.
#pragma once

#include <clew/linalg.h>
#include <clew/transforms.h>

#include <functional>

namespace mpc {

using namespace clew;
using Floats = Tensor<float>;

/// A point is a state followed by a control, in one vector. A path has a point for each time step.
struct Ilqr {
  int64_t state_size;
  /// From a point to the next state, and to a number.
  std::function<Floats(const Floats&)> dynamics, cost;

  /// A quadratic, up to a constant.
  struct Quadratic {
    Floats slope, curvature;
  };
  /// The best change of a control is `offset + gain @ (the change of the state)`.
  struct Policy {
    Floats offset, gain;
  };

  /// Better controls than `controls`, or the same ones.
  Floats improve(const Floats& start, const Floats& controls, int64_t iterations) const {
    const Floats first = roll_out(start, controls, [](const Floats& /*state*/, const Floats& u) { return u; });
    const Floats last = For(iterations, first, [&](const Floats& path) { return search(path, backward_pass(path)); });
    return last[{all, slice(state_size)}];
  }

  /// The path on which each control is `choose(state, a slice of inputs)`.
  template <class Inputs, class Choose>
  Floats roll_out(const Floats& start, const Inputs& inputs, const Choose& choose) const {
    const auto step = [&](const Floats& state, const Inputs& input) {
      const Floats point = np::concatenate({state, choose(state, input)});
      return ScanReturn{dynamics(point), point};
    };
    return Scan(start, inputs, step).outputs;
  }

  /// Riccati's recursion, which carries the cost that is still to come from the end of the path to its start.
  Policy backward_pass(const Floats& path) const {
    const Index x = slice(0, state_size), u = slice(state_size);
    const auto expand = [&](const Floats& point) {
      return std::pair(jacobian(dynamics)(point), Quadratic{grad(cost)(point), hessian(cost)(point)});
    };
    const auto step = [&](const Quadratic& to_come, const std::pair<Floats, Quadratic>& expansion) {
      const auto& [f, now] = expansion;
      const Floats q = now.slope + np::matmul(to_come.slope, f);
      const Floats qq = now.curvature + np::matmul(np::transpose(f), np::matmul(to_come.curvature, f));
      const Policy best{-linalg::solve(qq[{u, u}], q[u]), -linalg::solve(qq[{u, u}], qq[{u, x}])};
      const Floats curvature = qq[{x, x}] + np::matmul(qq[{x, u}], best.gain);
      // Rounding would otherwise make it less symmetric at each step.
      const Floats symmetric = (curvature + np::transpose(curvature)) / 2;
      return ScanReturn{Quadratic{q[x] + np::matmul(qq[{x, u}], best.offset), symmetric}, best};
    };
    const Quadratic nothing{np::zeros<float>(state_size), np::zeros<float>({state_size, state_size})};
    const ScanAttributes backward{.scan_input_directions = {1, 1, 1}, .scan_output_directions = {1, 1}};
    return Scan(nothing, vmap(expand)(path), step, backward).outputs;
  }

  /// Follows the policy with several step sizes at once, and keeps the cheapest path. Size 0 gives the old one.
  Floats search(const Floats& path, const Policy& policy) const {
    const Index x = slice(0, state_size), u = slice(state_size);
    const auto attempt = [&](const Floats& size) {
      const auto choose = [&](const Floats& state, const std::pair<Floats, Policy>& input) {
        const auto& [old, change] = input;
        return old[u] + size * change.offset + np::matmul(change.gain, state - old[x]);
      };
      const Floats tried = roll_out(path[{0, x}], std::pair(path, policy), choose);
      return std::pair(tried, np::sum(vmap(cost)(tried)));
    };
    const auto [paths, costs] = vmap(attempt)(Floats{1, 0.5, 0.25, 0.12, 0.06, 0.03, 0.01, 0});
    // A step that is too long may diverge, and argmin would choose its NaN.
    return paths[np::argmin(np::where(np::isnan(costs), linalg::inf, costs))];
  }
};

}  // namespace mpc
