#include <clew/clew.h>
#include <fmt/format.h>

#include <cmath>

#include "controller.h"
#include "learning.h"
#include "support/arguments.h"
#include "support/benchmark.h"
#include "support/text.h"
#include "trajectory.h"

using namespace clew;
using mpc::Floats;

namespace {

struct Settings {
  std::string model = EXAMPLE_DIR "/dynamics.onnx", picture = "mpc.svg", train, csv, save, library, target;
  int64_t steps = 100, training_steps = 50000;
  double angle = 180;
};

/// The controller knows only the network, and the cart-pole follows the true equations.
mpc::Trajectory close_the_loop(TypedStream<Floats(Floats)>& control, const Settings& settings) {
  Floats state = {0, settings.angle * np::pi / 180, 0, 0};
  const auto world = compile(trace(mpc::true_step, state, Floats{0}));
  mpc::Trajectory trajectory;
  double seconds = 0;
  for (int64_t step = 0; step <= settings.steps; ++step) {
    const example::Stopwatch watch;
    const Floats force = control(state);
    seconds += watch.seconds();
    if (!std::isfinite(force.item())) throw std::runtime_error(fmt::format("the plan diverged at step {}", step));
    const auto now = state.values();
    trajectory.push_back({static_cast<double>(step) * mpc::time_step, now[0], now[1], now[2], now[3], force.item()});
    state = world(state, force);
  }
  fmt::println("A control step took {:.3g} ms: {} iterations over a horizon of {}",
               example::ms_each(seconds, settings.steps + 1), mpc::iterations, mpc::horizon);
  return trajectory;
}

void write(const std::string& path, const std::string& text) {
  example::write_bytes(path, text);
  fmt::println("Wrote {}", path);
}

void swing_up(const Settings& settings) {
  if (!settings.target.empty() && settings.library.empty()) throw std::runtime_error("--target needs --library");
  if (!settings.train.empty()) {
    mpc::learn_dynamics(settings.training_steps).save(settings.train);
    fmt::println("Wrote {}", settings.train);
  }

  const example::Stopwatch compiling;
  const Model network = load(settings.train.empty() ? settings.model : settings.train);
  const Floats no_plan = Floats::zeros({mpc::horizon, 1});
  const auto model = trace(mpc::Controller{network.as<Floats(Floats, Floats)>()},
                           Input<float>{"plan", {mpc::horizon, 1}}, Input<float>{"state", {4}});
  auto control = stream(model, no_plan, {.threads = 1});
  fmt::println("Compiled the controller in {:.2f} s", compiling.seconds());

  const mpc::Trajectory trajectory = close_the_loop(control, settings);
  const mpc::Moment& last = trajectory.back();
  fmt::print("{}", mpc::as_text(trajectory));
  fmt::println("After {:.2f} s the pole is {:.2f} degrees from upright.", last.time,
               std::abs(std::remainder(last.angle * 180 / np::pi, 360)));
  write(settings.picture, mpc::as_svg(trajectory));
  if (!settings.csv.empty()) write(settings.csv, mpc::as_csv(trajectory));

  if (!settings.save.empty()) {
    model.save(settings.save);
    fmt::println("Wrote {}", settings.save);
  }
  if (!settings.library.empty()) {
    const LibraryFiles files = compile_library(model, no_plan, settings.library, {.target = settings.target});
    fmt::println("Wrote {} and {}", files.header, files.library);
  }
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(
      argc, argv, "Swings up a cart-pole, by iLQR through a network that has learned its dynamics.",
      {{"--model", "The network: from a state [4] and a force [1] to the next state", &settings.model},
       {"--train", "Train a network, save it here as ONNX, and use it in place of --model", &settings.train},
       {"--training-steps", "Steps of Adam, for --train", &settings.training_steps},
       {"--angle", "The pole's first angle, in degrees from upright", &settings.angle},
       {"--steps", "Time steps of 0.05 s", &settings.steps},
       {"--picture", "The SVG file to write", &settings.picture},
       {"--csv", "Write each state and force", &settings.csv},
       {"--save", "Save the controller as ONNX, where the output next_plan feeds the input plan", &settings.save},
       {"--library", "Build the controller as a C library, DIR/NAME", &settings.library},
       {"--target", "The library's platform, such as wasm32 (default: this one)", &settings.target}},
      [&] { swing_up(settings); });
}
