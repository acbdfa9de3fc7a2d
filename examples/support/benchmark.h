// Timing a simulation, and random numbers that a program in another language can repeat.
#pragma once

#include <clew/device.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

namespace example {

/// The finaliser of MurmurHash3.
inline uint32_t scramble(uint32_t x) {
  x = (x ^ x >> 16) * 0x85ebca6bU;
  x = (x ^ x >> 13) * 0xc2b2ae35U;
  return x ^ x >> 16;
}

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// Of three calls.
template <class Call>
double best_seconds(const Call& call) {
  double best = HUGE_VAL;
  for (int round = 0; round < 3; ++round) {
    const Stopwatch watch;
    call();
    best = std::min(best, watch.seconds());
  }
  return best;
}

/// For a GPU: the last line of what `explain` gives, which tells what was left to the CPU.
inline std::string where_it_ran(clew::Device device, const std::string& explanation) {
  if (device == clew::Device::cpu) return "";
  const size_t start = explanation.rfind('\n', explanation.find(" steps on the CPU")) + 1;
  return "On " + clew::device_name(device) + ": " +
         explanation.substr(start, explanation.find('\n', start) + 1 - start);
}

inline double ms_each(double seconds, int64_t steps) {
  return 1000 * seconds / static_cast<double>(std::max<int64_t>(steps, 1));
}

}  // namespace example
