// The numbers of an int8 layer: scales, zero points and codes.
#pragma once

#include "passes/int8/layers.h"

namespace clew::passes {

/// An activation becomes uint8 as `x / divisors / scale + zero_point`.
struct ByteGrid {
  float scale = 1;
  int64_t zero_point = 0;
  /// One for each channel, or none. They shrink outliers, and the weights grow to match.
  std::vector<double> divisors;

  explicit ByteGrid(const Channels& channels);
  double divisor(int64_t channel) const { return divisors.empty() ? 1 : divisors[channel]; }
};

/// The share of a layer's output that is noise from rounding its input, from 0 to 1.
double noise_of(const Layer& layer, const Channels& input, const ByteGrid& grid);

struct ByteWeights {
  /// int8, as [columns, inner] or as [inner, columns].
  Array codes;
  /// A float for each column.
  Array scales;
  /// int32 and its scales, if the layer has a bias.
  Array bias, bias_scales;
};
ByteWeights round_weights(const Layer& layer, const Channels& input, const ByteGrid& grid, bool puts_columns_first);

}  // namespace clew::passes
