#include "quant/block_search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace clew::quant {
namespace {

/// Sixteen widths of the range, a quarter of a step apart, each placed in two ways.
constexpr size_t kCandidates = 32;
using PerCandidate = std::array<float, kCandidates>;

/// With more bits, rounding loses too little for a factor or the last bits of a scale to be spared.
constexpr int64_t kMostCoarseBits = 6;

struct Candidates {
  /// Steps for each unit of the values, and the levels of the lowest and the highest digit.
  PerCandidate density, lowest, highest;
};

/// For values from `low` to `high`, of which one is 1 or -1. The first ones round as QuantizeLinear would.
Candidates candidates_for(float low, float high, int64_t bits, bool is_symmetric) {
  const auto top = static_cast<float>((1 << bits) - 1), middle = static_cast<float>(1 << (bits - 1));
  Candidates all;
  for (size_t i = 0; i < kCandidates; ++i) {
    // From one step less than the digits span, to almost three steps more, which clips.
    const auto quarters = static_cast<int>((i / 2 + 4) % 16) - 4;
    const float extra = static_cast<float>(quarters) / 4, second = static_cast<float>(i % 2);
    float zero_point = middle;
    if (is_symmetric) {
      // There is one more step below zero than above, and the largest magnitude may go to either side.
      all.density[i] = (high > -low ? 1.0F : -1.0F) * (i % 2 == 0 ? -(middle + extra / 2) : middle - 1 + extra / 2);
    } else {
      all.density[i] = (top + extra) / (high - low);
      zero_point = std::clamp(std::floor((top - (high + low) * all.density[i]) / 2) + second, 0.0F, top);
    }
    all.lowest[i] = -zero_point;
    all.highest[i] = top - zero_point;
  }
  return all;
}

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

Grid search_grid(std::span<const float> values, int64_t bits, bool is_symmetric) {
  float low = 0, high = 0;
  for (const float value : values) low = std::min(low, value), high = std::max(high, value);
  const float peak = std::max(high, -low);
  if (peak == 0) return {0, 1 << (bits - 1)};
  const Candidates all = candidates_for(low / peak, high / peak, bits, is_symmetric);

  // The candidates are the lanes of vectors. Adding 1.5 * 2^23 rounds, on any processor.
  constexpr float rounder = 0x1.8p23F;
  PerCandidate misses{}, products{}, levels{};
  for (const float value : values) {
    const float unit = value / peak;
    for (size_t i = 0; i < kCandidates; ++i) {
      const float exact = unit * all.density[i], lowest = all.lowest[i], highest = all.highest[i];
      const float level = std::min(std::max(exact + rounder - rounder, lowest), highest), miss = exact - level;
      misses[i] += miss * miss;
      products[i] += miss * level;
      levels[i] += level * level;
    }
  }
  // Given its levels, a candidate's best scale follows by least squares.
  PerCandidate errors;
  for (size_t i = 0; i < kCandidates; ++i)
    errors[i] = (misses[i] - products[i] * products[i] / std::max(levels[i], 1.0F)) / (all.density[i] * all.density[i]);
  const size_t best = std::ranges::min_element(errors) - errors.begin();
  const double scale = (1.0 + products[best] / levels[best]) / all.density[best] * peak;

  // Native code reads scales as bfloat16 if they all are that. The loss is slight, unless the fit was exact.
  int exponent = 0;
  const double fraction = std::frexp(scale, &exponent), coarse = std::ldexp(std::rint(fraction * 256), exponent - 8);
  const bool is_slight = bits <= kMostCoarseBits && std::pow((coarse - scale) / peak, 2) * levels[best] < errors[best];
  return {is_slight ? coarse : scale, static_cast<int>(-all.lowest[best])};
}

std::vector<double> row_factors(const Matrix& weights, int64_t bits) {
  // Fewer columns say little about a row, and its factor would be a large part of it.
  constexpr int64_t least_columns = 64;
  if (bits > kMostCoarseBits || weights.columns() < least_columns) return {};
  // Each column counts alike, whatever its length.
  const auto columns = static_cast<double>(weights.columns());
  std::vector<double> means(weights.inner()), squares(weights.inner());
  std::vector<float> column(weights.inner());
  for (int64_t j = 0; j < weights.columns(); ++j) {
    weights.read_column(0, j, column);
    const double length = std::sqrt(std::inner_product(column.begin(), column.end(), column.begin(), 0.0));
    // Weights are about to grow, and their scales must still fit a half. This also turns away what is not finite.
    if (!(length < 1024)) return {};
    const double inverse = length > 0 ? 1 / length : 0;
    for (size_t i = 0; i < column.size(); ++i) {
      means[i] += column[i] * inverse / columns;
      squares[i] += column[i] * inverse * column[i] * inverse / columns;
    }
  }
  // What all columns share, as the words of a vocabulary do, is large with no bearing on the activations.
  constexpr double most_shared = 0.1;
  const double usual = mean_of(squares);
  if (usual == 0 || std::inner_product(means.begin(), means.end(), means.begin(), 0.0) > most_shared) return {};

  constexpr double widest = 8;
  std::vector<double> factors(squares.size());
  double spread = 0;
  for (size_t i = 0; i < factors.size(); ++i) {
    factors[i] = std::clamp(std::sqrt(squares[i] / usual), 1 / widest, widest);
    spread += std::pow(std::log(factors[i]), 2) / static_cast<double>(factors.size());
  }
  // Chance alone spreads the logarithms with a variance of 1 / (2 * columns).
  if (spread < 1 / columns) return {};
  // None is above 1, so no activation overflows.
  const double largest = std::ranges::max(factors);
  for (double& factor : factors) factor /= largest;
  return factors;
}

}  // namespace clew::quant
