// Times jobs on many independent items beside hand-written C++, as a Markdown table. An argument keeps the rows that
// have it in their names.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <stdexcept>
#include <string>

#include "batches/jobs.h"

namespace {

using namespace batches;

struct Job {
  std::string name;
  std::function<Work(int threads)> in_clew;
  Work by_hand;
  /// The share of results that may differ, as rounding decides the fate of points on the edge of Mandelbrot's set.
  double chaotic = 0;
};

template <class Distribution>
std::vector<float> drawn(size_t count, Distribution distribution) {
  std::mt19937 engine(count);
  std::vector<float> numbers(count);
  for (float& number : numbers) number = distribution(engine);
  return numbers;
}

std::vector<float> noise(size_t count, float deviation, float mean = 0) {
  return drawn(count, std::normal_distribution(mean, deviation));
}

Plane square() {
  Plane plane;
  for (int row = 0; row < image_side; ++row) {
    for (int column = 0; column < image_side; ++column)
      plane.x.push_back(-2 + 3.F * column / image_side), plane.y.push_back(-1.5F + 3.F * row / image_side);
  }
  return plane;
}

std::vector<Job> jobs() {
  static const Plane plane = square();
  static const Control control{{0, 0, 0.4F, 0}, noise(horizon, 1), noise(size_t{horizon} * rollouts, 3)};
  static const Network network{noise(5UL * hidden, 0.3F), noise(size_t{hidden} * hidden, 0.2F),
                               noise(4UL * hidden, 0.3F)};
  static const Particles fluid{drawn(2UL * particles, std::uniform_real_distribution(0.1F, 0.5F)),
                               noise(2UL * particles, 1), noise(4UL * particles, 10), noise(particles, 0.01F, 1)};
  const auto with = [](auto make, const auto&... data) { return [make, &data...](int n) { return make(data..., n); }; };
  const Work image = by_hand::mandelbrot(plane), plan = by_hand::cart_pole(control), step = by_hand::fluid(fluid);
  return {
      {"Mandelbrot, `vmap` of a pixel's loop", with(in_clew::mandelbrot_by_vmap, plane), image, 0.005},
      {"Mandelbrot, masked by hand", with(in_clew::mandelbrot_by_masks, plane), image, 0.005},
      {"MPPI, `vmap` of one rollout", with(in_clew::cart_pole_by_vmap, control), plan},
      {"MPPI, a vector for each scalar", with(in_clew::cart_pole_by_vectors, control), plan},
      {"MPPI, state as `[K, 4]`", with(in_clew::cart_pole_by_rows, control), plan},
      {"MPPI, a network as the dynamics", with(in_clew::learned, control, network), by_hand::learned(control, network)},
      {"Material points, in NumPy's style", with(in_clew::fluid_by_rows, fluid), step},
      {"Material points, a vector for each scalar", with(in_clew::fluid_by_vectors, fluid), step},
  };
}

void check(const Job& job, Floats actual, Floats expected) {
  double wrong = 0;
  for (size_t i = 0; i < expected.size(); ++i)
    wrong += std::abs(actual[i] - expected[i]) <= 1e-4F * std::max(std::abs(expected[i]), 1.F) ? 0 : 1;
  if (wrong > job.chaotic * static_cast<double>(expected.size()))
    throw std::runtime_error(
        fmt::format("{}: {} of {} results differ from those by hand", job.name, wrong, expected.size()));
}

double microseconds_a_call(const Work& work, int calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
}

/// The medians of batches of about 5 ms. The rivals take turns, so that a busy moment slows them all.
std::vector<double> race(const std::vector<Work>& rivals) {
  constexpr int rounds = 41;
  std::vector<int> calls;
  for (const Work& work : rivals) calls.push_back(1 + static_cast<int>(5000 / microseconds_a_call(work, 3)));
  std::vector<std::vector<double>> times(rivals.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < rivals.size(); ++i) times[i].push_back(microseconds_a_call(rivals[i], calls[i]));
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) std::ranges::sort(each), medians.push_back(each[rounds / 2]);
  return medians;
}

}  // namespace

int main(int argc, char** argv) try {
  fmt::println("| Job | By hand, µs | Clew, µs | Ratio | On two threads, µs | Gain |\n|---|--:|--:|--:|--:|--:|");
  for (const Job& job : jobs()) {
    if (argc > 1 && job.name.find(argv[1]) == std::string::npos) continue;
    const std::vector rivals{job.by_hand, job.in_clew(1), job.in_clew(2)};
    check(job, rivals[1](), rivals[0]());
    if (!std::ranges::equal(rivals[1](), rivals[2]()))
      throw std::runtime_error(job.name + ": threads change the result");
    const std::vector<double> times = race(rivals);
    fmt::println("| {} | {:.0f} | {:.0f} | {:.2f} | {:.0f} | {:.2f} |", job.name, times[0], times[1],
                 times[1] / times[0], times[2], times[1] / times[2]);
  }
} catch (const std::exception& error) {
  fmt::println(stderr, "error: {}", error.what());
  return 1;
}
