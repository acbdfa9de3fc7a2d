// Seeded random models for differential tests.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace clew::test {

struct RandomCase {
  ir::Model model;
  std::vector<Datum> inputs;
};

/// Views, broadcasts, reductions, products, windows and control flow, over sizes of 0, 1 and about a vector's width.
/// Some sizes are declared, some named and some left open.
RandomCase random_case(uint64_t seed);

}  // namespace clew::test
