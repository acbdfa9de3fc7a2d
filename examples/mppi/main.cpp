#include <fmt/format.h>

#include <cmath>

#include "controller.h"
#include "support/arguments.h"
#include "support/benchmark.h"

using namespace mppi;

namespace {

struct Settings {
  int64_t rollouts = 4096, steps = 100, threads = 0;
  std::string save;
  Device device = Device::cpu;
};

void swing_up(const Settings& settings) {
  if (settings.rollouts == 0) throw Error("there must be at least one rollout");
  const auto model = trace(Controller{settings.rollouts}, Input<float>{"plan", {horizon}}, Input<float>{"state", {4}});
  auto control = stream(model, Floats::zeros({horizon}),
                        {.threads = static_cast<int>(settings.threads), .fallback = false, .device = settings.device});
  Floats state = {0, np::pi, 0, 0};
  const auto world = compile(trace(mpc::true_step, state, Floats{0}));
  double least = HUGE_VAL;
  for (int64_t step = 0; step < settings.steps; ++step) {
    const example::Stopwatch watch;
    const Floats force = control(state);
    least = std::min(least, watch.seconds());
    state = world(state, force);
  }
  fmt::println("After {:.2f} s the pole is {:.2f} degrees from upright.",
               static_cast<double>(settings.steps) * mpc::time_step,
               std::abs(std::remainder(state.values()[mpc::angle] * 180 / np::pi, 360)));
  if (settings.steps > 0)
    fmt::println("The quickest control step took {:.3g} ms, for {} rollouts of {} steps.", 1000 * least,
                 settings.rollouts, horizon);
  fmt::print("{}", example::where_it_ran(settings.device, control.explain()));
  if (!settings.save.empty()) model.save(settings.save);
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(argc, argv, "Swings up a cart-pole, by averaging noisy rollouts.",
                      {{"--rollouts", "The plans that each control step tries", &settings.rollouts},
                       {"--steps", "Time steps of 0.05 s", &settings.steps},
                       {"--threads", "0 for one a core", &settings.threads},
                       {"--device", "Where the kernels run", &settings.device},
                       {"--save", "Save the controller as ONNX", &settings.save}},
                      [&] { swing_up(settings); });
}
