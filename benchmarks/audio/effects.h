// The effects that are timed. Each is written twice, and both take the same weights in the same order.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace audio {

/// From a block of samples to as many. It keeps its state between calls.
using Effect = std::function<void(std::span<const float>, std::span<float>)>;
inline constexpr int largest_block = 512;

/// Neural Amp Modeler's "standard": ten layers of 16 channels and ten of 8, with the weights in its files' order.
inline constexpr int wavenet_weights = 13802, wavenet_depth = 10;

/// The gates are input, output, forget and cell. The weights are [hidden, gates], then vectors for the input, the bias
/// and the head.
inline constexpr int lstm_hidden = 32, lstm_gates = 4 * lstm_hidden;
inline constexpr int lstm_weights = (lstm_hidden + 2) * lstm_gates + lstm_hidden;

struct Biquad {
  float b0, b1, b2, a1, a2;
};
using Biquads = std::array<Biquad, 4>;

/// The short delay reads just behind where it writes, and has a low-pass filter in its loop.
inline constexpr int short_line = 48000, short_lag = 30, long_line = 480000;
inline constexpr float feedback = 0.7F, smoothing = 0.3F;

namespace by_hand {

Effect wavenet(std::span<const float> weights);
Effect lstm(std::span<const float> weights);
Effect biquads(const Biquads& filters);
Effect short_delay();
Effect long_delay();
Effect long_delay_by_blocks();

}  // namespace by_hand

namespace in_clew {

Effect wavenet_by_matmul(const std::vector<float>& weights);
Effect wavenet_by_conv(const std::vector<float>& weights);
Effect wavenet_with_rings(const std::vector<float>& weights);
Effect lstm(std::span<const float> weights);
Effect biquads(const Biquads& filters);
Effect short_delay();
Effect long_delay();
Effect long_delay_by_blocks();

}  // namespace in_clew
}  // namespace audio
