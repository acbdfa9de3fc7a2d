// Quantizing a network's weights and activations to bytes.
#pragma once

#include "clew/quant/weights.h"

namespace clew {

struct Int8Options {
  /// Typical calls of the model, by input name. They set the range of each activation, so there must be one or more.
  std::vector<std::map<std::string, Value>> samples;
  /// A MatMul or Gemm with fewer weights stays as it is.
  int64_t min_size = 4096;
  /// Is told how many samples have been observed, and of how many.
  std::function<void(int64_t done, int64_t total)> progress;
};

/// Puts QuantizeLinear and DequantizeLinear around each Conv, MatMul and Gemm that has constant float weights.
CLEW_API QuantizeResult quantize_int8(const Model& model, const Int8Options& options);

}  // namespace clew
