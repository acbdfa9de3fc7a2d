#include "timing.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "types/fail.h"

namespace clew::cli {
namespace {

using namespace std::chrono_literals;

constexpr int fewest_rounds = 5;
constexpr int usual_rounds = 12;
/// Long enough that reading the clock does not count, short enough that most samples escape interruption.
constexpr Seconds shortest_sample = 50us;

int running_threads() {
  int running = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    // The state follows the thread's name, which is in brackets.
    const size_t name_end = status.rfind(')');
    if (name_end != std::string::npos && status.substr(name_end, 3) == ") R") ++running;
  }
  return running;
}

/// Thread pools spin for a while after their work, and would take cores from the next rival.
void wait_for_idle_threads() {
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (running_threads() > 1) {
    if (std::chrono::steady_clock::now() > deadline) {
      fail("idle threads keep spinning, so timing would be unfair");
    }
    std::this_thread::sleep_for(500us);
  }
}

/// Adds the time per call of each batch to `samples`.
void run_round(const Rival& rival, Seconds length, std::vector<Seconds>& samples) {
  wait_for_idle_threads();
  rival(1);  // wakes its threads and refills the caches
  int64_t calls = 1;
  Seconds spent{};
  while (spent < length) {
    const Seconds batch = time_of([&] { rival(calls); });
    if (batch < shortest_sample) {
      calls *= 2;
    } else {
      samples.push_back(batch / calls);
      spent += batch;
    }
  }
}

Seconds median(std::vector<Seconds> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

}  // namespace

std::vector<Seconds> race(std::span<const Rival> rivals, Seconds budget) {
  std::vector<std::vector<Seconds>> samples(rivals.size());
  const Seconds length = budget / (usual_rounds * rivals.size());
  Seconds spent{};
  for (int round = 0; round < fewest_rounds || spent < budget; ++round) {
    for (size_t i = 0; i < rivals.size(); ++i) spent += time_of([&] { run_round(rivals[i], length, samples[i]); });
  }
  std::vector<Seconds> medians(rivals.size());
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

}  // namespace clew::cli
