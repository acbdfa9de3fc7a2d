// Finds out what values a model's activations take on samples.
#pragma once

#include <compare>

#include "ir/graph.h"
#include "ir/runnable.h"

namespace clew::passes {

/// A float tensor of the main graph.
struct Activation {
  ir::Value* value = nullptr;
  /// As a product reads it. Otherwise they are axis 1, as for a convolution.
  bool has_channels_last = false;

  auto operator<=>(const Activation&) const = default;
};

/// What the samples show of each channel of an activation. Its range always includes 0.
struct Channels {
  struct One {
    float low = 0, high = 0;
    double sum = 0, magnitudes = 0;
  };
  std::vector<One> each;
  /// Of the values in each, and of the batches' items that they came from.
  int64_t count = 0, items = 0;
  /// Cleared by a value that is not finite, and by samples that differ in their number of channels.
  bool is_regular = true;
  /// The pixels of an image are much alike, whereas each row of a product is a sample of its own.
  bool are_pixels = false;

  bool is_usable() const { return is_regular && count > 0; }
  double mean(size_t channel) const { return each[channel].sum / static_cast<double>(count); }
  /// The mean magnitude, which outliers move less than they do the variance.
  double magnitude(size_t channel) const { return each[channel].magnitudes / static_cast<double>(count); }
};

class Calibration {
 public:
  /// Makes the activations the model's only outputs.
  Calibration(ir::Model& probe, std::vector<Activation> activations);

  /// `code` is of the model as that left it.
  void observe(const ir::Runnable& code, std::span<const Datum> inputs);
  /// In the order of the activations.
  const std::vector<Channels>& channels() const { return channels_; }

 private:
  std::vector<Activation> activations_;
  std::vector<Channels> channels_;
};

}  // namespace clew::passes
