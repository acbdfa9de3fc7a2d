// Converting the elements of arrays from and to host numbers.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "clew/array.h"
#include "types/fail.h"

namespace clew {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

uint64_t bits_at(const Array& array, int64_t position) {
  if (position < 0 || position >= array.size()) fail("position {} is outside {} elements", position, array.size());
  const auto* bytes = static_cast<const uint8_t*>(array.data());
  const int width = bits_of(array.dtype());
  if (width < 8) return (bytes[position * width / 8] >> (position * width % 8)) & ((1U << width) - 1);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes + position * (width / 8), width / 8);
  return bits;
}

int packed_width(DType dtype) {
  if (bits_of(dtype) >= 8) fail("{} elements are not packed", name_of(dtype));
  return bits_of(dtype);
}

/// Reads a sign, an exponent and a mantissa as a finite number.
double finite(uint64_t bits, int exponent_bits, int mantissa_bits, int bias) {
  const auto mantissa = static_cast<double>(bits & ((1U << mantissa_bits) - 1));
  const auto exponent = static_cast<int>((bits >> mantissa_bits) & ((1U << exponent_bits) - 1));
  const double fraction = std::ldexp(mantissa, -mantissa_bits);
  const double magnitude = exponent == 0 ? std::ldexp(fraction, 1 - bias) : std::ldexp(1 + fraction, exponent - bias);
  return bits >> (exponent_bits + mantissa_bits) ? -magnitude : magnitude;
}

double decode_real(DType dtype, uint64_t bits) {
  switch (dtype) {
    case DType::float64: return std::bit_cast<double>(bits);
    case DType::float32: return std::bit_cast<float>(static_cast<uint32_t>(bits));
    case DType::bfloat16: return decode_real(DType::float32, bits << 16);
    case DType::float16: return std::bit_cast<_Float16>(static_cast<uint16_t>(bits));
    case DType::float8e5m2: return decode_real(DType::float16, bits << 8);
    case DType::float8e4m3fn: return (bits & 0x7f) == 0x7f ? not_a_number : finite(bits, 4, 3, 7);
    case DType::float8e4m3fnuz: return bits == 0x80 ? not_a_number : finite(bits, 4, 3, 8);
    case DType::float8e5m2fnuz: return bits == 0x80 ? not_a_number : finite(bits, 5, 2, 16);
    case DType::float8e8m0: return bits == 0xff ? not_a_number : std::ldexp(1.0, static_cast<int>(bits) - 127);
    default: return finite(bits, 2, 1, 1);
  }
}

/// Reals saturate on their way to an integer, and NaN gives 0.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);
}

template <class To, class From>
Array filled(Array array, std::span<const From> values) {
  auto* out = static_cast<To*>(array.mutable_data());
  for (const From value : values) *out++ = convert<To>(value);
  return array;
}

template <class From>
Array converted(DType dtype, Sizes shape, std::span<const From> values) {
  Array array = Array::allocate(dtype, shape);
  if (std::cmp_not_equal(array.size(), values.size())) {
    fail("{} takes {} elements, but {} were given", array.type().str(), array.size(), values.size());
  }
  switch (dtype) {
    case DType::boolean: return filled<bool>(std::move(array), values);
    case DType::int8: return filled<int8_t>(std::move(array), values);
    case DType::int16: return filled<int16_t>(std::move(array), values);
    case DType::int32: return filled<int32_t>(std::move(array), values);
    case DType::int64: return filled<int64_t>(std::move(array), values);
    case DType::uint8: return filled<uint8_t>(std::move(array), values);
    case DType::uint16: return filled<uint16_t>(std::move(array), values);
    case DType::uint32: return filled<uint32_t>(std::move(array), values);
    case DType::uint64: return filled<uint64_t>(std::move(array), values);
    case DType::float16: return filled<_Float16>(std::move(array), values);
    case DType::bfloat16: return filled<__bf16>(std::move(array), values);
    case DType::float32: return filled<float>(std::move(array), values);
    case DType::float64: return filled<double>(std::move(array), values);
    default: fail("cannot make {} elements from numbers directly; cast a tensor of another type", name_of(dtype));
  }
}

}  // namespace

Array Array::from_integers(DType dtype, Sizes shape, std::span<const int64_t> values) {
  return converted(dtype, shape, values);
}

Array Array::from_reals(DType dtype, Sizes shape, std::span<const double> values) {
  return converted(dtype, shape, values);
}

Array Array::pack(DType dtype, Sizes shape, const uint8_t* codes) {
  const int width = packed_width(dtype);
  Array array = allocate(dtype, shape);
  auto* bytes = static_cast<uint8_t*>(array.mutable_data());
  std::fill_n(bytes, array.bytes(), 0);
  for (int64_t i = 0; i < array.size(); ++i) bytes[i * width / 8] |= (codes[i] & ((1U << width) - 1)) << i * width % 8;
  return array;
}

void Array::unpack(uint8_t* codes) const {
  packed_width(dtype());
  for (int64_t i = 0; i < size(); ++i) codes[i] = static_cast<uint8_t>(bits_at(*this, i));
}

double Array::real_at(int64_t position) const {
  if (is_real(dtype())) return decode_real(dtype(), bits_at(*this, position));
  const int64_t value = integer_at(position);
  return dtype() == DType::uint64 ? static_cast<double>(static_cast<uint64_t>(value)) : static_cast<double>(value);
}

int64_t Array::integer_at(int64_t position) const {
  if (is_real(dtype())) return convert<int64_t>(real_at(position));
  if (dtype() == DType::boolean) return bits_at(*this, position) != 0;
  if (!is_integer(dtype())) fail("cannot read a {} element as a number", name_of(dtype()));
  const int spare = is_signed(dtype()) ? 64 - bits_of(dtype()) : 0;
  return static_cast<int64_t>(bits_at(*this, position) << spare) >> spare;
}

}  // namespace clew
