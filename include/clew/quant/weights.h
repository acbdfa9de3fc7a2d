// Block-scaled weights of 2 to 8 bits, for one matrix or for a whole model.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "clew/model.h"
#include "clew/tensor.h"

namespace clew {
namespace quant {

struct Blocks;

struct BlockFormat {
  /// 2 to 8.
  int bits = 4;
  /// How many weights along the inner axis share a scale: a power of two from 16 on.
  int64_t block = 32;
  /// Whether each block also has a zero point. Without, the weights are a little smaller and less exact.
  bool zero_points = true;
  /// Whether a product may round its other operand to 8 bits, which is faster and less exact.
  bool round_activations = false;
};

/// A matrix that stays packed while it is multiplied.
class CLEW_API BlockWeights {
 public:
  /// From a concrete [inner, columns] tensor of float, float16 or bfloat16.
  BlockWeights(const AnyTensor& matrix, const BlockFormat& format, Location where = Location::current())
      : BlockWeights(matrix, false, format, where) {}
  /// From [columns, inner], as PyTorch keeps a linear layer or an embedding.
  static BlockWeights transposed(const AnyTensor& matrix, const BlockFormat& format,
                                 Location where = Location::current()) {
    return {matrix, true, format, where};
  }

  /// The columns at these positions, along a new last axis: an embedding that shares its weights with a product.
  Tensor<float> columns(const Tensor<int64_t>& positions, Location where = Location::current()) const;
  /// The values that products use.
  Tensor<float> dequantize() const;
  size_t bytes() const;

  /// `x` times the weights, as MatMul would have it.
  template <OneOf<float, float16, bfloat16> T>
  friend Tensor<T> matmul(const Tensor<T>& x, const BlockWeights& weights, Location where = Location::current()) {
    return Tensor<T>(weights.multiply(x, where), where);
  }

 private:
  BlockWeights(const AnyTensor& matrix, bool is_transposed, const BlockFormat& format, Location where);
  Value multiply(const Value& x, Location where) const;
  /// `first`, and then the digits, the scales and any zero points.
  std::vector<Value> operands(const Value& first) const;

  std::shared_ptr<const Blocks> blocks_;
  std::string name_;
};

}  // namespace quant

struct QuantizeOptions {
  quant::BlockFormat format;
  /// A matrix with fewer elements stays as it is.
  int64_t min_size = 4096;
  /// Whether to use standard operators in place of ONNX Runtime's MatMulNBits.
  bool standard_operators = false;
  /// Calls of the model, by input name, on which to measure the error.
  std::vector<std::map<std::string, Value>> samples;
  /// Is told how many weights are done, and of how many.
  std::function<void(int64_t done, int64_t total)> progress;
};

struct QuantizeResult {
  /// How far an output moved, over all the samples.
  struct OutputError {
    std::string name;
    double largest = 0;
    /// The norm of the change over the norm of the original.
    double relative = 0;
  };

  Model model;
  /// How many matrices were converted.
  size_t matrices = 0;
  /// Of all the model's constants.
  size_t bytes_before = 0, bytes_after = 0;
  std::vector<OutputError> errors;
  /// How many layers `quantize_int8` left in floats, as the outputs moved too far without that.
  size_t spared = 0;
};

/// Converts the large matrices that only MatMul, Gemm and Gather read.
CLEW_API QuantizeResult quantize(const Model& model, const QuantizeOptions& options = {});

}  // namespace clew
