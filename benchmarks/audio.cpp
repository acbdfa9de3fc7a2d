// Times `process` beside hand-written C++ on audio effects, as a Markdown table. An argument keeps the rows that have
// it in their names.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numbers>
#include <random>
#include <stdexcept>
#include <string>

#include "audio/effects.h"

namespace {

using namespace audio;

struct Job {
  std::string name;
  std::function<Effect()> in_clew, by_hand;
  std::vector<size_t> blocks = {64};
  /// Enough for all the state to come round twice.
  size_t checked_samples = 1 << 14;
};

std::vector<float> noise(size_t count, float deviation) {
  std::mt19937 engine(count);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> numbers(count);
  for (float& number : numbers) number = normal(engine);
  return numbers;
}

Biquads low_passes() {
  Biquads filters;
  double hertz = 1000;
  for (Biquad& filter : filters) {
    const double angle = 2 * std::numbers::pi * hertz / 48000, cosine = std::cos(angle), alpha = std::sin(angle) / 4;
    const auto scaled = [&](double coefficient) { return static_cast<float>(coefficient / (1 + alpha)); };
    const float b1 = scaled(1 - cosine);
    filter = {b1 / 2, b1, b1 / 2, scaled(-2 * cosine), scaled(1 - alpha)};
    hertz += 700;
  }
  return filters;
}

std::vector<Job> jobs() {
  static const std::vector<float> wavenet = noise(wavenet_weights, 0.2F), lstm = noise(lstm_weights, 0.2F);
  const auto hand_wavenet = [] { return by_hand::wavenet(wavenet); };
  return {
      {"WaveNet by MatMul, as in amp", [] { return in_clew::wavenet_by_matmul(wavenet); }, hand_wavenet, {1, 64, 512}},
      {"WaveNet by Conv", [] { return in_clew::wavenet_by_conv(wavenet); }, hand_wavenet, {1, 64, 512}},
      {"WaveNet with rings by `with`", [] { return in_clew::wavenet_with_rings(wavenet); }, hand_wavenet},
      {"LSTM of 32", [] { return in_clew::lstm(lstm); }, [] { return by_hand::lstm(lstm); }},
      {"Four biquads", [] { return in_clew::biquads(low_passes()); }, [] { return by_hand::biquads(low_passes()); }},
      {"A delay of 1 s, in a Scan", in_clew::short_delay, by_hand::short_delay, {64}, 3UL * short_line},
      {"A delay of 10 s, in a Scan", in_clew::long_delay, by_hand::long_delay, {64}, 3UL * long_line},
      {"A delay of 10 s, by blocks",
       in_clew::long_delay_by_blocks,
       by_hand::long_delay_by_blocks,
       {64},
       3UL * long_line},
  };
}

/// In blocks of every size, among them those that are timed.
void check(const Job& job, const Effect& actual, const Effect& expected) {
  const std::vector<float> signal = noise(job.checked_samples, 0.3F);
  std::vector<float> got(signal.size()), wanted(signal.size());
  std::minstd_rand engine(signal.size());
  for (size_t at = 0, size = 0; at < signal.size(); at += size) {
    size = engine() % 2 == 0 ? job.blocks[engine() % job.blocks.size()] : engine() % (largest_block + 1);
    size = std::min(size, signal.size() - at);
    actual({&signal[at], size}, {&got[at], size});
    expected({&signal[at], size}, {&wanted[at], size});
  }
  const float peak = std::abs(std::ranges::max(wanted, {}, [](float sample) { return std::abs(sample); }));
  for (size_t i = 0; i < signal.size(); ++i) {
    if (!(std::abs(got[i] - wanted[i]) < 1e-4F * peak))
      throw std::runtime_error(fmt::format("{}: sample {} is {}, but {} by hand", job.name, i, got[i], wanted[i]));
  }
}

double microseconds_a_call(const Effect& effect, size_t block, int calls) {
  static const std::vector<float> signal = noise(4UL * largest_block, 0.3F);
  alignas(64) std::array<float, largest_block> output;
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call)
    effect({&signal[call * block & (signal.size() - 1)], block}, {output.data(), block});
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / calls;
}

/// The medians of batches of about 2 ms. The two take turns, so that a busy moment slows both.
std::array<double, 2> race(const std::array<Effect, 2>& effects, size_t block) {
  constexpr int rounds = 101;
  std::array<int, 2> calls;
  for (const int side : {0, 1})
    calls[side] = 1 + static_cast<int>(2000 / microseconds_a_call(effects[side], block, 50));
  std::array<std::array<double, rounds>, 2> times;
  for (int round = 0; round < rounds; ++round) {
    for (const int side : {0, 1}) times[side][round] = microseconds_a_call(effects[side], block, calls[side]);
  }
  for (auto& side : times) std::ranges::sort(side);
  return {times[0][rounds / 2], times[1][rounds / 2]};
}

}  // namespace

int main(int argc, char** argv) try {
  fmt::println("| Effect | Samples | Clew, µs | By hand, µs | Ratio |\n|---|--:|--:|--:|--:|");
  for (const Job& job : jobs()) {
    if (argc > 1 && job.name.find(argv[1]) == std::string::npos) continue;
    const std::array effects{job.in_clew(), job.by_hand()};
    check(job, effects[0], effects[1]);
    for (const size_t block : job.blocks) {
      const auto [clew, hand] = race(effects, block);
      fmt::println("| {} | {} | {:.3g} | {:.3g} | {:.2f} |", job.name, block, clew, hand, clew / hand);
    }
  }
} catch (const std::exception& error) {
  fmt::println(stderr, "error: {}", error.what());
  return 1;
}
