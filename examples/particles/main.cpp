#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "particles.h"
#include "support/arguments.h"
#include "support/benchmark.h"

using namespace particles;

namespace {

struct Settings {
  int64_t count = 1 << 20, steps = 100, threads = 0;
  std::string save;
  Device device = Device::cpu;
};

/// On orbits of many sizes, each a little slower than a circle.
Columns scatter(int64_t count) {
  const auto uniform = [](int64_t position) { return example::scramble(static_cast<uint32_t>(position)) * 0x1p-32; };
  std::vector<float> x(count), y(count), vx(count), vy(count);
  for (int64_t i = 0; i < count; ++i) {
    const double radius = 0.2 + uniform(2 * i), angle = 2 * std::numbers::pi * uniform(2 * i + 1);
    const double turning = 0.9 * std::sqrt(gravity / std::pow(radius * radius + softening, 1.5));
    x[i] = static_cast<float>(radius * std::cos(angle));
    y[i] = static_cast<float>(radius * std::sin(angle));
    vx[i] = static_cast<float>(-turning * y[i]);
    vy[i] = static_cast<float>(turning * x[i]);
  }
  return {x, y, vx, vy};
}

Floats lengths(const Floats& x, const Floats& y) { return op::Sqrt(x * x + y * y); }
double mean(const Floats& x) { return op::ReduceMean(op::Cast<double>(x)).item(); }

template <class State>
Columns run(const char* name, const Columns& start, const Settings& settings, const std::string& save) {
  const State first = State::pack(start);
  const auto model = trace(simulate<State>, first, Input<int64_t>{"steps", {}});
  const auto compiled =
      compile(model, {.threads = static_cast<int>(settings.threads), .fallback = false, .device = settings.device});
  State last;
  const double seconds = example::best_seconds([&] { last = compiled(first, settings.steps); });
  const auto [x, y, vx, vy] = last.unpack();
  fmt::println("{:<8}{:>14}{:>14.4g}{:>14.6f}", name, last.bytes(), example::ms_each(seconds, settings.steps),
               mean(lengths(x, y)));
  fmt::print("{}", example::where_it_ran(settings.device, compiled.explain()));
  if (!save.empty()) model.save(save);
  return {x, y, vx, vy};
}

void compare(const Settings& settings) {
  if (settings.count == 0) throw Error("there must be at least one particle");
  const Columns start = scatter(settings.count);
  fmt::println("{} particles of {}, for {} steps", settings.count, Packed::static_type().element().str(),
               settings.steps);
  fmt::println("{:<8}{:>14}{:>14}{:>14}", "", "bytes", "ms a step", "mean radius");
  const Columns exact = run<Plain>("floats", start, settings, "");
  const Columns packed = run<Packed>("packed", start, settings, settings.save);
  const Floats apart = lengths(std::get<0>(packed) - std::get<0>(exact), std::get<1>(packed) - std::get<1>(exact));
  fmt::println("Positions differ by {:.2g} on average and {:.2g} at most.", mean(apart), op::ReduceMax(apart).item());
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  return example::run(argc, argv, "Simulates particles as floats and as bit structs, and compares the two.",
                      {{"--count", "The particles", &settings.count},
                       {"--steps", "The steps of time", &settings.steps},
                       {"--threads", "0 for one a core", &settings.threads},
                       {"--device", "Where the kernels run", &settings.device},
                       {"--save", "Save the packed model as ONNX", &settings.save}},
                      [&] { compare(settings); });
}
