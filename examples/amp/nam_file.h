// Reading Neural Amp Modeler's files.
#pragma once

#include <clew/clew.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace amp {

using State = std::vector<clew::Tensor<float>>;
using Step = clew::ScanReturn<State, clew::Tensor<float>>;

struct Amplifier {
  /// From the state and a block of samples to the next state and as many samples.
  std::function<Step(const State&, const clew::Tensor<float>&)> network;
  State first_state;
  /// The samples of silence after which the network has settled.
  int64_t prewarm_samples = 0;
  /// Older files do not say.
  std::optional<int64_t> sample_rate;
};

inline constexpr int64_t usual_sample_rate = 48000;

/// Throws if the file has anything that could change the sound and that this program does not understand.
Amplifier read_nam(const std::string& path);

}  // namespace amp
