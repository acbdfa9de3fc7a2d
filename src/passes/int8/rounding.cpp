#include "passes/int8/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace clew::passes {
namespace {

/// Without VNNI, x86 adds two products of bytes in 16 bits. 2 * 255 * 64 just fits, so nothing saturates.
constexpr double kMostWeight = 64;
/// It leaves half of an int32 to the sum.
constexpr double kMostBias = 0x1p30;
/// The product of two such scales is still a normal float.
constexpr double kLeastScale = 0x1p-60;

/// The outliers of a transformer sit in a few channels. Each of those hands half of its excess, in bits, to the weights
/// (SmoothQuant, Xiao et al. 2023). The others stay as they are, since few samples say little about any one channel.
std::vector<double> divisors_for(const Channels& channels) {
  constexpr double least_excess = 5;
  constexpr int64_t least_images = 4, least_rows = 32;
  if (channels.are_pixels ? channels.items < least_images : channels.count < least_rows) return {};
  std::vector<double> peaks;
  for (const Channels::One& one : channels.each) peaks.push_back(std::max(one.high, -one.low));
  std::vector<double> sorted = peaks;
  std::ranges::sort(sorted);
  const double usual = sorted[(sorted.size() - 1) * 9 / 10];
  if (usual == 0 || sorted.back() < least_excess * usual) return {};
  for (double& peak : peaks) peak = std::sqrt(std::max(peak / usual, 1.0));
  return peaks;
}

/// Gives `visit` the weights of each column, and the channel that each multiplies.
template <class Visit>
void for_each_column(const Layer& layer, const Visit& visit) {
  std::vector<float> weights(layer.weights.inner());
  std::vector<int64_t> channels(weights.size());
  for (int64_t column = 0; column < layer.weights.columns(); ++column) {
    layer.weights.read_column(0, column, weights);
    if (column % (layer.weights.columns() / layer.groups) == 0) {
      for (int64_t row = 0; row < std::ssize(channels); ++row) channels[row] = layer.channel(row, column);
    }
    visit(column, weights, channels);
  }
}

}  // namespace

ByteGrid::ByteGrid(const Channels& channels) : divisors(divisors_for(channels)) {
  double low = 0, high = 0;
  for (int64_t i = 0; i < std::ssize(channels.each); ++i) {
    low = std::min(low, channels.each[i].low / divisor(i));
    high = std::max(high, channels.each[i].high / divisor(i));
  }
  if (high == low) return;
  // Other inputs go beyond the range of a few samples, and clipping loses more than a coarser step.
  const double headroom = 1 + 0.5 / static_cast<double>(channels.items);
  scale = static_cast<float>(std::max(headroom * (high - low) / 255, kLeastScale));
  zero_point = std::lrint(-low / (high - low) * 255);
}

double noise_of(const Layer& layer, const Channels& input, const ByteGrid& grid) {
  double total = 0;
  for_each_column(layer, [&](int64_t /*column*/, const auto& weights, const auto& channels) {
    double noise = 0, signal = 0;
    for (size_t row = 0; row < weights.size(); ++row) {
      // An error that is spread evenly over a step has a twelfth of its square for a variance.
      noise += std::pow(weights[row] * grid.divisor(channels[row]) * grid.scale, 2) / 12;
      signal += std::pow(weights[row] * input.magnitude(channels[row]), 2);
    }
    if (noise > 0) total += noise / (noise + signal);
  });
  return total / static_cast<double>(layer.weights.columns());
}

/// Errors of the weights add up along the input's mean, which after a Relu is most of the input. So each weight is
/// rounded with a nudge against the sum of error times mean so far. That is optimal brain quantization (Frantar et al.
/// 2022) for inputs whose second moments are `spread * I + mean * mean'`.
ByteWeights round_weights(const Layer& layer, const Channels& input, const ByteGrid& grid, bool puts_columns_first) {
  const int64_t inner = layer.weights.inner(), columns = layer.weights.columns();
  std::vector<double> means;
  double spread = kLeastScale;
  for (int64_t i = 0; i < std::ssize(input.each); ++i) {
    means.push_back(input.mean(i) / grid.divisor(i));
    spread += std::pow(input.magnitude(i) / grid.divisor(i), 2) / static_cast<double>(input.each.size());
  }

  Array array =
      Array::allocate(DType::int8, puts_columns_first ? std::array{columns, inner} : std::array{inner, columns});
  auto* codes = static_cast<int8_t*>(array.mutable_data());
  const quant::Matrix layout{array, puts_columns_first};
  std::vector<double> scales, bias, bias_scales;
  for_each_column(layer, [&](int64_t column, const auto& weights, const auto& channels) {
    double peak = 0, rest = 0, drift = 0;
    for (int64_t row = 0; row < inner; ++row) {
      peak = std::max(peak, std::abs(weights[row] * grid.divisor(channels[row])));
      rest += std::pow(means[channels[row]], 2);
    }
    const double offset = layer.bias ? layer.bias.real_at(column) : 0;
    const auto scale =
        static_cast<float>(std::max({peak / kMostWeight, std::abs(offset) / grid.scale / kMostBias, kLeastScale}));
    for (int64_t row = 0; row < inner; ++row) {
      const double exact = weights[row] * grid.divisor(channels[row]) / scale, mean = means[channels[row]];
      const double code = std::clamp(std::rint(exact - drift * (mean / (spread + rest))), -kMostWeight, kMostWeight);
      codes[layout.position(row, column)] = static_cast<int8_t>(code);
      drift += (code - exact) * mean;
      rest -= mean * mean;
    }
    scales.push_back(scale);
    bias.push_back(std::rint(offset / bias_scales.emplace_back(scale * grid.scale)));
  });
  const auto list = [&](DType type, const auto& values) {
    return Array::from_reals(type, std::array{columns}, values);
  };
  ByteWeights rounded{array, list(DType::float32, scales)};
  if (layer.bias) rounded.bias = list(DType::int32, bias), rounded.bias_scales = list(DType::float32, bias_scales);
  return rounded;
}

}  // namespace clew::passes
