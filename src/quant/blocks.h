// Block-scaled weights: making them, and the forms that they take in a graph.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>

#include "ir/builder.h"

namespace clew::quant {

/// A matrix of `inner` by `columns`, laid out as the inputs of MatMulNBits.
struct Blocks {
  int64_t inner = 0, columns = 0, bits = 0, block = 0;
  /// Without zero points, each is 2^(bits - 1).
  Array digits, scales, zero_points;
  bool rounds_activations = false;
  /// If set, each row stands for its digits' values times its entry here. A product multiplies its other operand.
  Array factors;

  /// How many blocks a column has.
  int64_t count() const { return (inner + block - 1) / block; }
  std::vector<Attribute> attributes() const {
    std::vector<Attribute> list{{"K", inner}, {"N", columns}, {"bits", bits}, {"block_size", block}};
    if (rounds_activations) list.push_back({"accuracy_level", int64_t{4}});
    return list;
  }
  size_t bytes() const {
    return digits.bytes() + scales.bytes() + (zero_points ? zero_points.bytes() : 0) + (factors ? factors.bytes() : 0);
  }
};

/// A row-major matrix read as [inner, columns], or as its transpose.
struct Matrix {
  Array array;
  bool is_transposed = false;

  int64_t inner() const { return array.shape()[is_transposed ? 1 : 0]; }
  int64_t columns() const { return array.shape()[is_transposed ? 0 : 1]; }
  int64_t position(int64_t row, int64_t column) const {
    return is_transposed ? column * inner() + row : row * columns() + column;
  }
  void read_column(int64_t first_row, int64_t column, std::span<float> values) const;
};

/// Whether blocks can have scales of this type.
inline bool is_scale_type(DType type) { return is_real(type) && (bits_of(type) == 16 || bits_of(type) == 32); }

/// Throws unless there are 2 to 8 bits, and the block is a power of two from 16 on.
void check_block_format(int64_t bits, int64_t block);
bool is_block_size(int64_t block);

/// Rounds to the grids of `block_search.h`. Gives nothing if a weight is not finite. `advance` is told of the weights
/// done.
std::optional<Blocks> quantize_blocks(const Matrix& weights, int64_t bits, int64_t block, bool is_symmetric,
                                      const std::function<void(int64_t)>& advance = {});

/// From whole numbers as a blocked DequantizeLinear takes them, in the fewest bits that lose nothing.
Blocks blocks_from(const Matrix& digits, const Matrix& scales, const Matrix& zero_points, int64_t block);

/// The floats that the blocks stand for, as [inner, columns].
Array dequantize(const Blocks& blocks);

/// Appends the digits, the scales and any zero points, as constants that are named after `name`, to `first`.
ir::Values operands_of(const ir::Builder& op, ir::Value* first, const Blocks& blocks, const std::string& name);

/// Appends the MatMulNBits of `x` and the blocks.
ir::Value* multiply(const ir::Builder& op, ir::Value* x, const Blocks& blocks, const std::string& name);

/// Appends standard operators that pick columns, as floats. `operands` are the positions and then the blocks' arrays.
ir::Value* look_up(const ir::Builder& op, const Blocks& blocks, std::span<ir::Value* const> operands);

/// Whether the node is a MatMulNBits that standard operators can stand for.
bool has_standard_form(const ir::Node& node);
/// Whether ONNX Runtime has a kernel for a MatMulNBits.
bool fits_ort(const ir::Node& node);
/// Whether that kernel expands all the weights on every call, and so takes many times as long as a product of floats.
bool is_slow_on_ort(const ir::Node& node);

/// Constants made from others, by source, type and shape, so that a weight of several nodes is still stored once.
/// Each is paired with its source, whose address must not be used again.
using Derived = std::map<std::tuple<const void*, DType, std::vector<int64_t>>, std::pair<Array, Array>>;

/// Appends the same product with weights that Cast, Sub and Mul unpack. ONNX Runtime does that once, as it loads the
/// model, whereas it would run a DequantizeLinear on every call.
ir::Value* as_arithmetic(const ir::Builder& op, const ir::Node& node, Derived& derived);
/// The same as the DequantizeLinear of 4 bits and the MatMul that runtimes fuse. Null for other nodes.
ir::Value* as_dequantize_linear(const ir::Builder& op, const ir::Node& node, Derived& derived);

}  // namespace clew::quant
