// The seeds that a test of random models runs.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

namespace clew::oracle {

/// Calls `check(seed)` for 0 up to 300, or for CLEW_TEST_SEEDS=FIRST-END.
template <class Check>
void for_each_seed(const Check& check) {
  const std::string seeds = std::getenv("CLEW_TEST_SEEDS") ? std::getenv("CLEW_TEST_SEEDS") : "0-300";
  for (uint64_t seed = std::stoull(seeds), end = std::stoull(seeds.substr(seeds.find('-') + 1)); seed < end; ++seed) {
    // After a crash or a hang, this is the last thing printed.
    std::cerr << "\rseed " << seed << ' ';
    check(seed);
  }
  std::cerr << '\n';
}

}  // namespace clew::oracle
