#include "quant/blocks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "quant/block_search.h"
#include "types/fail.h"

namespace clew::quant {
namespace {

Array zeros(DType type, std::initializer_list<int64_t> shape) {
  Array array = Array::allocate(type, shape);
  if (array.bytes() > 0) std::memset(array.mutable_data(), 0, array.bytes());
  return array;
}

/// Numbers of one width in rows of bytes, lowest bits first.
template <class Byte>
struct BitRows {
  Byte* bytes;
  int64_t row_bytes, bits;

  void set(int64_t row, int64_t index, unsigned value) const {
    Byte* at = bytes + row * row_bytes + index * bits / 8;
    value <<= index * bits % 8;
    at[0] |= static_cast<uint8_t>(value);
    if (value > 0xff) at[1] |= static_cast<uint8_t>(value >> 8);
  }
  int get(int64_t row, int64_t index) const {
    const Byte* at = bytes + row * row_bytes + index * bits / 8;
    const int64_t offset = index * bits % 8;
    return ((at[0] | (offset + bits > 8 ? at[1] << 8 : 0)) >> offset) & ((1 << bits) - 1);
  }
};

template <class Byte>
BitRows<Byte> rows_of(Byte* bytes, const Array& array, const Blocks& blocks) {
  return {bytes, array.size() / std::max<int64_t>(blocks.columns, 1), blocks.bits};
}

/// Fills new blocks, one number at a time.
class Writer {
 public:
  Writer(const Matrix& matrix, int64_t bits, int64_t block, bool has_zero_points)
      : blocks_{matrix.inner(), matrix.columns(), bits, block} {
    const int64_t count = blocks_.count();
    blocks_.digits = zeros(DType::uint8, {blocks_.columns, count, block * bits / 8});
    digits_ = rows_of(static_cast<uint8_t*>(blocks_.digits.mutable_data()), blocks_.digits, blocks_);
    scales_.resize(blocks_.columns * count);
    if (!has_zero_points) return;
    blocks_.zero_points = zeros(DType::uint8, {blocks_.columns, (count * bits + 7) / 8});
    zero_points_ = rows_of(static_cast<uint8_t*>(blocks_.zero_points.mutable_data()), blocks_.zero_points, blocks_);
  }

  int64_t count() const { return blocks_.count(); }
  void set_digit(int64_t row, int64_t column, int64_t digit) const { digits_.set(column, row, digit); }
  /// From the start of a block on.
  void set_digits(int64_t row, int64_t column, std::span<const float> digits) const {
    const int64_t bits = digits_.bits;
    uint8_t* next = digits_.bytes + column * digits_.row_bytes + row * bits / 8;
    unsigned pending = 0;
    int64_t count = 0;
    for (const float digit : digits) {
      pending |= static_cast<unsigned>(digit) << count;
      count += bits;
      if (count >= 8) *next++ = static_cast<uint8_t>(pending), pending >>= 8, count -= 8;
    }
    if (count > 0) *next = static_cast<uint8_t>(pending);
  }
  void set_block(int64_t number, int64_t column, double scale, int64_t zero_point) {
    scales_[column * count() + number] = scale;
    if (blocks_.zero_points) zero_points_.set(column, number, zero_point);
  }
  Blocks finish(DType scale_type) {
    blocks_.scales = Array::from_reals(scale_type, std::array{blocks_.columns, count()}, scales_);
    return std::move(blocks_);
  }

 private:
  Blocks blocks_;
  BitRows<uint8_t> digits_{}, zero_points_{};
  std::vector<double> scales_;
};

float rounded_to(DType type, double value) {
  return static_cast<float>(type == DType::float32 ? value : Array::from_reals(type, {}, {&value, 1}).real_at(0));
}

}  // namespace

void Matrix::read_column(int64_t first_row, int64_t column, std::span<float> values) const {
  const int64_t start = position(first_row, column), stride = position(1, 0);
  const float* floats = array.dtype() == DType::float32 ? array.as<float>().data() : nullptr;
  for (int64_t i = 0; i < std::ssize(values); ++i)
    values[i] = floats ? floats[start + i * stride] : static_cast<float>(array.real_at(start + i * stride));
}

bool is_block_size(int64_t block) {
  return block >= 16 && block <= 65536 && std::has_single_bit(static_cast<uint64_t>(block));
}

void check_block_format(int64_t bits, int64_t block) {
  if (bits < 2 || bits > 8) fail("block-scaled weights have 2 to 8 bits, not {}", bits);
  if (!is_block_size(block)) fail("a block holds a power of two of weights, from 16 to 65536, not {}", block);
}

std::optional<Blocks> quantize_blocks(const Matrix& weights, int64_t bits, int64_t block, bool is_symmetric,
                                      const std::function<void(int64_t)>& advance) {
  check_block_format(bits, block);
  const DType type = weights.array.dtype();
  const auto top = static_cast<float>((1 << bits) - 1);
  std::vector<double> factors = row_factors(weights, bits);
  for (double& factor : factors) factor = rounded_to(type, factor);
  Writer writer(weights, bits, block, !is_symmetric);
  std::vector<float> values;
  // In the order of memory, as a model has hundreds of millions of weights.
  const int64_t inner_steps = weights.is_transposed ? writer.count() : weights.columns();
  for (int64_t outer = 0; outer < (weights.is_transposed ? weights.columns() : writer.count()); ++outer) {
    int64_t done = 0;
    for (int64_t inner = 0; inner < inner_steps; ++inner) {
      const auto [column, number] = weights.is_transposed ? std::pair(outer, inner) : std::pair(inner, outer);
      const int64_t first = number * block;
      values.resize(std::min(block, weights.inner() - first));
      weights.read_column(first, column, values);
      if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) return std::nullopt;
      for (size_t i = 0; i < values.size() && !factors.empty(); ++i)
        values[i] /= static_cast<float>(factors[first + i]);
      const Grid grid = search_grid(values, bits, is_symmetric);
      const float scale = rounded_to(type, grid.scale), zero_point = static_cast<float>(grid.zero_point);
      writer.set_block(number, column, scale, grid.zero_point);
      for (float& value : values)
        value = std::clamp((scale == 0 ? 0 : std::rint(value / scale)) + zero_point, 0.0F, top);
      writer.set_digits(first, column, values);
      done += std::ssize(values);
    }
    if (advance) advance(done);
  }
  Blocks blocks = writer.finish(type);
  if (!factors.empty()) blocks.factors = Array::from_reals(type, std::array{blocks.inner}, factors);
  return blocks;
}

Blocks blocks_from(const Matrix& digits, const Matrix& scales, const Matrix& zero_points, int64_t block) {
  const auto zero_point = [&](int64_t position) {
    return zero_points.array ? zero_points.array.integer_at(position) : 0;
  };
  const int64_t first = zero_point(0);
  int64_t low = first, high = first;
  const auto include = [&](int64_t value) { low = std::min(low, value), high = std::max(high, value); };
  for (int64_t i = 0; i < scales.array.size(); ++i) include(zero_point(i));
  const bool has_one_zero = low == high;
  for (int64_t i = 0; i < digits.array.size(); ++i) include(digits.array.integer_at(i));

  const int64_t bits = std::max(2, static_cast<int>(std::bit_width(static_cast<uint64_t>(high - low))));
  const int64_t middle = int64_t{1} << (bits - 1);
  const bool is_symmetric = has_one_zero && first - middle <= low && high < first + middle;
  const int64_t base = is_symmetric ? first - middle : low;
  Writer writer(digits, bits, block, !is_symmetric);
  for (int64_t number = 0; number < writer.count(); ++number) {
    for (int64_t column = 0; column < digits.columns(); ++column) {
      const int64_t position = scales.position(number, column);
      writer.set_block(number, column, scales.array.real_at(position), zero_point(position) - base);
      for (int64_t row = number * block; row < std::min((number + 1) * block, digits.inner()); ++row) {
        writer.set_digit(row, column, digits.array.integer_at(digits.position(row, column)) - base);
      }
    }
  }
  return writer.finish(scales.array.dtype());
}

Array dequantize(const Blocks& blocks) {
  const auto reader = [&](const Array& array) {
    return rows_of(static_cast<const uint8_t*>(array.data()), array, blocks);
  };
  const auto digits = reader(blocks.digits);
  Array result = Array::allocate(DType::float32, std::array{blocks.inner, blocks.columns});
  auto* values = static_cast<float*>(result.mutable_data());
  for (int64_t number = 0; number < blocks.count(); ++number) {
    for (int64_t column = 0; column < blocks.columns; ++column) {
      const auto scale = static_cast<float>(blocks.scales.real_at(column * blocks.count() + number));
      const int zero_point =
          blocks.zero_points ? reader(blocks.zero_points).get(column, number) : 1 << (blocks.bits - 1);
      for (int64_t row = number * blocks.block; row < std::min((number + 1) * blocks.block, blocks.inner); ++row) {
        values[row * blocks.columns + column] = static_cast<float>(digits.get(column, row) - zero_point) * scale;
        if (blocks.factors) values[row * blocks.columns + column] *= static_cast<float>(blocks.factors.real_at(row));
      }
    }
  }
  return result;
}

}  // namespace clew::quant
