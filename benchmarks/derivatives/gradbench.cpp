// Four tasks of GradBench (github.com/gradbench/gradbench), restated from their definitions.
#include <cmath>
#include <numbers>

#include "task.h"

namespace derivatives {
namespace {

/// Each component has a triangular factor of its precision matrix.
struct Mixture {
  Doubles log_weights, means, log_diagonals, below_diagonals;
};

/// Where each element of a factor lies in a row of a zero, the diagonal, and the columns below it.
Tensor<int64_t> triangle_places(int64_t size) {
  std::vector<int64_t> places(size * size);
  int64_t next = 1 + size;
  for (int64_t column = 0; column < size; ++column) {
    places[column * size + column] = 1 + column;
    for (int64_t row = column + 1; row < size; ++row) places[row * size + column] = next++;
  }
  return Tensor<int64_t>::copy_of({size, size}, places);
}

/// Of the Gaussians, and of a Wishart prior with a unit scale and one more degree of freedom than dimensions.
double log_normalisers(double dimensions, double components, double points) {
  double log_gamma = dimensions * (dimensions - 1) / 4 * std::log(std::numbers::pi);
  for (int i = 0; i < dimensions; ++i) log_gamma += std::lgamma((dimensions + 1 - i) / 2);
  return -points * dimensions / 2 * std::log(2 * std::numbers::pi) -
         components * ((dimensions + 1) * dimensions / 2 * std::numbers::ln2 + log_gamma);
}

Doubles log_posterior(const Mixture& mixture, const Doubles& x) {
  const int64_t points = x.shape()[0], dimensions = x.shape()[1], components = mixture.means.shape()[0];
  const Doubles entries = op::Concat(
      {Doubles::zeros({components, 1}), op::Exp(mixture.log_diagonals), mixture.below_diagonals}, {.axis = 1});
  const Doubles factors = entries[{all, triangle_places(dimensions)}];
  const auto log_density = [&](const Doubles& mean, const Doubles& factor, const Doubles& log_diagonal) {
    const Doubles whitened = op::MatMul(x - mean, op::Transpose(factor));
    return sum(log_diagonal) - 0.5 * op::ReduceSumSquare(whitened, {1}, {.keepdims = 0});
  };
  const Doubles log_densities = vmap(log_density)(mixture.means, factors, mixture.log_diagonals);
  const Doubles log_shares = op::LogSoftmax(mixture.log_weights)[{all, new_axis}];
  return sum(op::ReduceLogSumExp(log_densities + log_shares, {0})) - 0.5 * sum(entries * entries) +
         log_normalisers(static_cast<double>(dimensions), static_cast<double>(components), static_cast<double>(points));
}

/// A camera is a rotation, a centre, a focal length, a principal point and two terms of radial distortion.
struct Unknowns {
  Doubles camera, point, weight;
};

Doubles cross(const Doubles& a, const Doubles& b) {
  const Tensor<int64_t> next = {1, 2, 0}, last = {2, 0, 1};
  return a[next] * b[last] - a[last] * b[next];
}

/// By Rodrigues' formula.
Doubles rotate(const Doubles& rotation, const Doubles& x) {
  const Doubles squared_angle = sum(rotation * rotation);
  const auto turned = [&] {
    const Doubles angle = op::Sqrt(squared_angle), axis = rotation / angle, cosine = op::Cos(angle);
    return x * cosine + cross(axis, x) * op::Sin(angle) + axis * (sum(axis * x) * (1 - cosine));
  };
  return If(squared_angle != 0, turned, [&] { return x + cross(rotation, x); });
}

Doubles reprojection_error(const Unknowns& unknowns, const Doubles& feature) {
  const auto& [camera, point, weight] = unknowns;
  const Doubles seen = rotate(camera[slice(0, 3)], point - camera[slice(3, 6)]);
  const Doubles flat = seen[slice(0, 2)] / seen[2], squared_radius = sum(flat * flat);
  const Doubles distortion = 1 + camera[9] * squared_radius + camera[10] * squared_radius * squared_radius;
  return weight * (flat * distortion * camera[6] + camera[slice(7, 9)] - feature);
}

Doubles weight_error(const Doubles& weight) { return 1 - weight * weight; }

struct Scene {
  Doubles cameras, points, weights, features;
  Tensor<int64_t> camera_of, point_of;
};

template <class Function>
auto for_each_observation(Function function) {
  return [=](const Scene& scene) {
    const Unknowns unknowns{scene.cameras[scene.camera_of], scene.points[scene.point_of], scene.weights};
    return vmap(function)(unknowns, scene.features);
  };
}

/// All its matrices are diagonal. Each layer has a row for the forget, input and output gates, and for the change.
struct Lstm {
  Doubles weights, biases, in_weight, out_weight, out_bias;
};

struct Cell {
  Doubles hidden, memory;
};

Cell advance(const Doubles& weight, const Doubles& bias, const Cell& cell, const Doubles& x) {
  const Doubles forget = op::Sigmoid(x * weight[0] + bias[0]), in = op::Sigmoid(cell.hidden * weight[1] + bias[1]);
  const Doubles out = op::Sigmoid(x * weight[2] + bias[2]), change = op::Tanh(cell.hidden * weight[3] + bias[3]);
  const Doubles memory = cell.memory * forget + in * change;
  return {out * op::Tanh(memory), memory};
}

Doubles prediction_loss(const Lstm& network, const Cell& start, const Doubles& text) {
  std::vector<Cell> first(start.hidden.shape()[0]);
  for (int64_t layer = 0; layer < std::ssize(first); ++layer) first[layer] = {start.hidden[layer], start.memory[layer]};
  const auto step = [&](std::vector<Cell> cells, const Doubles& character) {
    Doubles x = character * network.in_weight;
    for (int64_t layer = 0; layer < std::ssize(cells); ++layer) {
      cells[layer] = advance(network.weights[layer], network.biases[layer], cells[layer], x);
      x = cells[layer].hidden;
    }
    return ScanReturn{cells, x};
  };
  const auto [last, hidden] = Scan(first, text[slice(0, -1)], step);
  const Doubles scores = hidden * network.out_weight + network.out_bias;
  const Doubles normalised = scores - op::Log(op::ReduceSum(op::Exp(scores), {1}) + 2);
  return -op::ReduceMean(text[slice(1)] * normalised, none, {.keepdims = 0});
}

/// Runge and Kutta's method up to time 2, where y'[0] = x[0] and y'[i] = x[i] y[i - 1].
Doubles solve(const Doubles& x, const Doubles& start, int64_t steps) {
  const double h = 2.0 / static_cast<double>(steps);
  const auto slope = [&](const Doubles& y) { return x * op::Concat({Doubles{1}, y[slice(0, -1)]}, {.axis = 0}); };
  return For(steps, start, [&](const Doubles& y) {
    const Doubles k1 = slope(y), k2 = slope(y + h / 2 * k1), k3 = slope(y + h / 2 * k2), k4 = slope(y + h * k3);
    return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
  });
}

}  // namespace

Task gaussian_mixture(int64_t dimensions, int64_t components, int64_t points) {
  Dice dice;
  const Mixture mixture{dice.normal({components}), dice.uniform({components, dimensions}),
                        dice.normal({components, dimensions}),
                        dice.normal({components, dimensions * (dimensions - 1) / 2})};
  return task_of(log_posterior, value_and_grad(log_posterior), mixture, dice.normal({points, dimensions}));
}

Task bundle_adjustment(int64_t cameras, int64_t points, int64_t observations) {
  Dice dice;
  // The points lie in front of the cameras, and the first camera is not turned.
  const Scene scene{dice.uniform({cameras, 11}, -0.4, 0.4).with({0, slice(0, 3)}, 0).with({all, 6}, 400),
                    dice.uniform({points, 3}, -1, 1) + Doubles{0, 0, 5},
                    dice.uniform({observations}),
                    dice.normal({observations, 2}, 100),
                    dice.below({observations}, cameras),
                    dice.below({observations}, points)};
  const auto errors = [](const Unknowns& unknowns, const Doubles& feature) {
    return std::pair(reprojection_error(unknowns, feature), weight_error(unknowns.weight));
  };
  const auto blocks = [=](const Unknowns& unknowns, const Doubles& feature) {
    return std::tuple(errors(unknowns, feature), jacobian(reprojection_error)(unknowns, feature),
                      grad(weight_error)(unknowns.weight));
  };
  return task_of(for_each_observation(errors), for_each_observation(blocks), scene);
}

Task lstm(int64_t layers, int64_t steps) {
  constexpr int64_t bits = 14;
  Dice dice;
  const Lstm network{dice.uniform({layers, 4, bits}), dice.uniform({layers, 4, bits}), dice.uniform({bits}),
                     dice.uniform({bits}), dice.uniform({bits})};
  const Cell start{dice.uniform({layers, bits}), dice.uniform({layers, bits})};
  const Doubles text = dice.below<double>({steps + 1, bits}, 2);
  return task_of(prediction_loss, value_and_grad(prediction_loss), network, start, text);
}

Task ode(int64_t size, int64_t steps) {
  Dice dice;
  // From GradBench's start at zero, the last element and its gradient stay zero, and so would check nothing.
  const Doubles x = dice.uniform({size}), start = dice.uniform({size});
  const auto last_element = [=](const Doubles& rates, const Doubles& y) { return solve(rates, y, steps)[-1]; };
  Task task = task_of(last_element, value_and_grad(last_element), x, start);
  task.constants = {Tensor<int64_t>(steps)};
  return task;
}

}  // namespace derivatives
