// Times rival ways of doing one job, fairly, on a machine whose speed drifts.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace clew::cli {

using Seconds = std::chrono::duration<double>;

template <class Job>
Seconds time_of(Job&& job) {
  const auto start = std::chrono::steady_clock::now();
  job();
  return std::chrono::steady_clock::now() - start;
}

/// Does the job as many times as it is told, so that the cost of reaching it is paid once for a batch.
using Rival = std::function<void(int64_t calls)>;

/// The median time of one call of each rival. They take turns in short rounds, so that drift touches all alike, and a
/// round starts only when the other threads of the process are asleep. Together they get about `budget`.
std::vector<Seconds> race(std::span<const Rival> rivals, Seconds budget);

}  // namespace clew::cli
