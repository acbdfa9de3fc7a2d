// Chooses how weights are rounded: a scale and a zero point for each block, and a factor for each row.
#pragma once

#include <span>

#include "quant/blocks.h"

namespace clew::quant {

struct Grid {
  double scale = 0;
  int zero_point = 0;
};

/// The grid with the least squared error of those near the one that just spans the values, which are finite.
Grid search_grid(std::span<const float> values, int64_t bits, bool is_symmetric);

/// What to divide each row by, so that all are as large. Training leaves small weights where activations are large, so
/// those need the finer steps. Empty if there is nothing to gain.
std::vector<double> row_factors(const Matrix& weights, int64_t bits);

}  // namespace clew::quant
