#include "learning.h"

#include <clew/clew.h>
#include <fmt/format.h>

#include "cart_pole.h"
#include "support/progress.h"
#include "support/training.h"

namespace mpc {
namespace {

constexpr int64_t width = 32, batch_size = 256;
constexpr double first_rate = 0.01, largest_spin = 10;

struct Layer {
  Floats weight, bias;

  Floats operator()(const Floats& x) const { return np::matmul(weight, x) + bias; }
};

/// It learns what a step adds to coasting, which depends on neither the cart's position nor its velocity.
struct Network {
  Layer first, second, last;

  Floats operator()(const Floats& state, const Floats& force) const {
    const Floats features =
        np::stack({np::sin(state[angle]), np::cos(state[angle]), state[spin] / largest_spin, force[0] / largest_force});
    const Floats coasting = state + time_step * np::pad(state[slice(velocity)], {0, 2});
    return coasting + last(np::tanh(second(np::tanh(first(features))))) * Floats{time_step / 2, time_step / 2, 1, 1};
  }
};

using State = example::Adam<Network>;

Floats loss(const Network& network, const Floats& states, const Floats& forces) {
  return np::mean(np::square(vmap(network)(states, forces) - vmap(true_step)(states, forces)));
}

/// Each step draws new samples.
ScanReturn<State, Floats> step(const State& state, const Floats& rate) {
  const Floats samples = op::RandomUniform({.high = 1, .low = -1, .seed = 0, .shape = {{batch_size, 5}}}) *
                         Floats{1, np::pi, 1, largest_spin, largest_force};
  const auto [value, gradient] =
      value_and_grad(loss)(state.weights, samples[{all, slice(0, 4)}], samples[{all, slice(4)}]);
  return {state.updated(gradient, rate), value};
}

}  // namespace

Model learn_dynamics(int64_t steps) {
  std::mt19937 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp): each run should learn the same network.
  const auto layer = [&](int64_t outputs, int64_t inputs) {
    return Layer{example::random_weight({outputs, inputs}, random), Floats::zeros({outputs})};
  };
  const auto first = State::from({layer(width, 4), layer(width, width), layer(4, width)});
  auto learn = stream(trace(step, first, Input<float>{"rate", {}}), first, {.threads = 1});
  for (int64_t done = 0; done < steps; ++done) {
    const float error = learn(first_rate * static_cast<double>(steps - done) / static_cast<double>(steps)).item();
    example::show_progress(done + 1, steps, fmt::format("error {:.5f}", std::sqrt(error)));
  }
  const Network network = named("network", learn.state().as<State>().weights);
  return trace([&](const Floats& state, const Floats& force) { return named("next", network(state, force)); },
               Input<float>{"state", {4}}, Input<float>{"force", {1}});
}

}  // namespace mpc
