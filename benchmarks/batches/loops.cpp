// The jobs in Clew in which each item runs a loop.
#include "clew/transforms.h"
#include "compiled.h"

namespace batches::in_clew {
namespace {

using namespace clew;
using Counts = Tensor<int32_t>;

struct Orbit {
  Reals x, y;
  Counts steps;
};

auto is_inside(const Orbit& o) { return o.x * o.x + o.y * o.y <= 4; }
Orbit next_of(const Orbit& o, const Reals& a, const Reals& b) {
  return {o.x * o.x - o.y * o.y + a, 2 * o.x * o.y + b, o.steps + 1};
}

Work image_by(auto function, const Plane& plane, const std::vector<int64_t>& shape, int threads) {
  return compiled(function, all_values, threads, Reals::copy_of(shape, plane.x), Reals::copy_of(shape, plane.y));
}

struct Rollout {
  Pole<Reals> pole;
  Reals cost;
};

Rollout pushed(const Rollout& r, const Reals& force) {
  const Reals cosine = op::Cos(r.pole.angle);
  return {step<Reals>(r.pole, op::Clip(force, -most_force, most_force), op::Sin(r.pole.angle), cosine),
          with_cost(r.cost, r.pole, cosine)};
}

Work plan_by(auto costs_of, const Control& control, int threads) {
  const auto improved = [&](const Reals& start, const Reals& plan, const Reals& noise) {
    return plan + op::MatMul(noise, op::Softmax(-costs_of(start, plan, noise) / temperature));
  };
  return compiled(improved, all_values, threads, Reals::copy_of({4}, control.start),
                  Reals::copy_of({horizon}, control.plan), Reals::copy_of({horizon, rollouts}, control.noise));
}

using Rows = std::pair<Reals, Reals>;

Reals costs_of_rows(const Reals& start, auto next) {
  return For(horizon, Rows(op::Expand(start, {rollouts, 4}), Reals::zeros({rollouts})), next).second;
}

}  // namespace

Work mandelbrot_by_vmap(const Plane& plane, int threads) {
  const auto pixel = [](const Reals& a, const Reals& b) {
    const auto goes_on = [](const Orbit& o) { return is_inside(o) && o.steps < most_steps; };
    return op::Cast<float>(While(Orbit{0, 0, 0}, goes_on, [&](const Orbit& o) { return next_of(o, a, b); }).steps);
  };
  const auto image = [&](const Reals& a, const Reals& b) { return vmap(pixel)(a, b); };
  return image_by(image, plane, {int64_t{image_side} * image_side}, threads);
}

Work mandelbrot_by_masks(const Plane& plane, int threads) {
  const auto image = [](const Reals& a, const Reals& b) {
    const Reals zero = Reals::zeros({image_side, image_side});
    const auto trip = [&](const Orbit& o) {
      const auto live = is_inside(o);
      const Orbit next = next_of(o, a, b);
      return LoopReturn{op::ReduceMax(op::Cast<int32_t>(live)) > 0,
                        Orbit{where(live, next.x, o.x), where(live, next.y, o.y), o.steps + op::Cast<int32_t>(live)}};
    };
    return op::Cast<float>(Loop(most_steps, true, Orbit{zero, zero, op::Cast<int32_t>(zero)}, trip).steps);
  };
  return image_by(image, plane, {image_side, image_side}, threads);
}

Work cart_pole_by_vmap(const Control& control, int threads) {
  const auto costs = [](const Reals& start, const Reals& plan, const Reals& noise) {
    const auto cost = [&](const Reals& pushes) {
      const auto trip = [&](const Tensor<int64_t>& t, const Rollout& r) { return pushed(r, plan[t] + pushes[t]); };
      return For(horizon, Rollout{{start[0], start[1], start[2], start[3]}, 0}, trip).cost;
    };
    return vmap(cost)(op::Transpose(noise));
  };
  return plan_by(costs, control, threads);
}

Work cart_pole_by_vectors(const Control& control, int threads) {
  const auto costs = [](const Reals& start, const Reals& plan, const Reals& noise) {
    const Reals zero = Reals::zeros({rollouts});
    const Rollout first{{zero + start[0], zero + start[1], zero + start[2], zero + start[3]}, zero};
    const auto trip = [](const Rollout& r, const Reals& force) { return ScanReturn{pushed(r, force), force[0]}; };
    const auto [last, first_forces] = Scan(first, plan[{all, new_axis}] + noise, trip);
    return last.cost;
  };
  return plan_by(costs, control, threads);
}

Work cart_pole_by_rows(const Control& control, int threads) {
  const auto costs = [](const Reals& start, const Reals& plan, const Reals& noise) {
    return costs_of_rows(start, [&](const Tensor<int64_t>& t, const Rows& rows) {
      const Reals& s = rows.first;
      const auto [p, cost] =
          pushed({{s[{all, 0}], s[{all, 1}], s[{all, 2}], s[{all, 3}]}, rows.second}, plan[t] + noise[t]);
      const auto column = [](const Reals& x) { return x[{all, new_axis}]; };
      return Rows(op::Concat({column(p.x), column(p.speed), column(p.angle), column(p.spin)}, {.axis = 1}), cost);
    });
  };
  return plan_by(costs, control, threads);
}

Work learned(const Control& control, const Network& network, int threads) {
  const Reals a = Reals::copy_of({5, hidden}, network.first), b = Reals::copy_of({hidden, hidden}, network.second),
              c = Reals::copy_of({hidden, 4}, network.last);
  const auto costs = [&](const Reals& start, const Reals& plan, const Reals& noise) {
    return costs_of_rows(start, [&](const Tensor<int64_t>& t, const Rows& rows) {
      const Reals input = op::Concat({rows.first, (plan[t] + noise[t])[{all, new_axis}]}, {.axis = 1});
      const Reals next =
          rows.first + time_step * op::MatMul(op::Tanh(op::MatMul(op::Tanh(op::MatMul(input, a)), b)), c);
      return Rows(next, rows.second + op::ReduceSum(next * next, {1}, {.keepdims = 0}));
    });
  };
  return plan_by(costs, control, threads);
}

}  // namespace batches::in_clew
