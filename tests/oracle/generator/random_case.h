// Seeded random models for differential tests.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace clew::oracle {

struct RandomCase {
  ir::Model model;
  std::vector<Datum> inputs;
  /// Inputs for further calls, with other contents and mostly other sizes. Those sizes may not suit the model.
  std::vector<std::vector<Datum>> other_inputs;
};

/// Views, broadcasts, reductions, products, windows and control flow, over sizes of 0, 1 and about a vector's width.
/// Some sizes are declared, some named and some left open. A share of the models starts with something large.
RandomCase random_case(uint64_t seed);

/// Whether that case keeps to modest floats, and to what ONNX Runtime gets right.
bool is_tame(uint64_t seed);

}  // namespace clew::oracle
