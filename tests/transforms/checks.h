// Checks a function's derivatives against central differences, and its batches against a loop on the host.
#pragma once

#include <fmt/format.h>

#include "frontend/ways.h"
#include "oracle/generator/dice.h"

namespace clew::test {

using Leaves = std::vector<Value>;

struct Subject {
  Untyped function;
  Leaves x;
  /// Whether traces leave every size open.
  bool is_open = false;
};

/// Each real element moves by up to `relative` of itself, and `absolute` more.
Value jittered(const Value& x, oracle::Dice& dice, double relative, double absolute);
Value noise(const std::vector<int64_t>& shape, oracle::Dice& dice, DType type = DType::float64);

/// Forward mode against central differences, and reverse mode against forward. With an `order` of 2, the
/// same again for both modes' own derivatives.
void expect_right_derivatives(const Subject& subject, oracle::Dice& dice, int order = 1);

/// Both modes, from a saved file of standard operators on ONNX Runtime, against native code.
void expect_derivatives_on_ort(const Subject& subject, oracle::Dice& dice);

/// `items` has the arguments for each item. Those that are not `is_batched` must be the same for all.
void expect_batch_as_loop(const Subject& subject, const std::vector<Leaves>& items,
                          const std::vector<bool>& is_batched);

}  // namespace clew::test
