#include "clew/literal.h"

#include <boost/container/small_vector.hpp>
#include <cmath>
#include <cstring>
#include <numeric>

#include "frontend/location.h"

namespace clew::detail {
namespace {

using frontend::fail_at;
using Kind = Scalar::Kind;

double real_of(const Scalar& scalar) {
  if (scalar.kind == Kind::large_integer) return static_cast<double>(static_cast<uint64_t>(scalar.integer));
  return scalar.kind == Kind::real ? scalar.real : static_cast<double>(scalar.integer);
}

bool fits_integer(DType dtype, const Scalar& scalar) {
  if (scalar.kind == Kind::large_integer) return dtype == DType::uint64;
  const int magnitude_bits = dtype == DType::boolean ? 1 : bits_of(dtype) - (is_signed(dtype) ? 1 : 0);
  const int64_t high_bits = scalar.integer >> std::min(magnitude_bits, 63);
  return high_bits == 0 || (high_bits == -1 && is_signed(dtype));
}

[[noreturn]] void fail_to_fit(DType dtype, const Scalar& scalar, Location where) {
  const std::string digits = scalar.kind == Kind::large_integer ? std::to_string(static_cast<uint64_t>(scalar.integer))
                                                                : std::to_string(scalar.integer);
  fail_at(where, "the integer {} does not fit {}", digits, name_of(dtype));
}

void store_code(Array& array, size_t position, uint64_t code) {
  const auto width = static_cast<size_t>(bits_of(array.dtype()));
  static_cast<uint8_t*>(array.mutable_data())[position * width / 8] |=
      static_cast<uint8_t>((code & ((1U << width) - 1)) << (position * width % 8));
}

Array zeroed(DType dtype, Sizes shape) {
  Array array = Array::allocate(dtype, shape);
  std::memset(array.mutable_data(), 0, array.bytes());
  return array;
}

/// The reals of 8 bits or fewer are so few that the nearest can be looked for. Ties go to the even code.
uint64_t nearest_code(const Array& all_codes, double value) {
  int64_t best = 0;
  for (int64_t code = 0; code < all_codes.size(); ++code) {
    const double candidate = all_codes.real_at(code), champion = all_codes.real_at(best);
    if (std::isnan(value) ? std::isnan(candidate)
                          : candidate == value && std::signbit(candidate) == std::signbit(value)) {
      return static_cast<uint64_t>(code);
    }
    if (!std::isfinite(candidate) || candidate == champion) continue;
    const double middle = std::midpoint(candidate, champion);
    if (value == middle ? code % 2 == 0 : (value > middle) == (candidate > champion)) best = code;
  }
  return static_cast<uint64_t>(best);
}

Array small_reals(DType dtype, Sizes shape, std::span<const Scalar> scalars, Location where) {
  const int64_t count = int64_t{1} << bits_of(dtype);
  Array all_codes = zeroed(dtype, Sizes(&count, 1)), array = zeroed(dtype, shape);
  for (int64_t code = 0; code < count; ++code) store_code(all_codes, code, code);
  for (size_t i = 0; i < scalars.size(); ++i) {
    const double value = real_of(scalars[i]);
    store_code(array, i, nearest_code(all_codes, value));
    if (std::isnan(value) && !std::isnan(array.real_at(static_cast<int64_t>(i))))
      fail_at(where, "{} has no NaN", name_of(dtype));
  }
  return array;
}

Array reals(DType dtype, Sizes shape, std::span<const Scalar> scalars, Location where) {
  if (bits_of(dtype) <= 8) return small_reals(dtype, shape, scalars, where);
  boost::container::small_vector<double, 8> values;
  for (const Scalar& scalar : scalars) values.push_back(real_of(scalar));
  Array array = Array::from_reals(dtype, shape, {values.data(), values.size()});
  for (size_t i = 0; dtype == DType::float16 && i < scalars.size(); ++i) {
    const bool overflows = scalars[i].kind != Kind::real && std::isinf(array.real_at(static_cast<int64_t>(i)));
    if (overflows) fail_to_fit(dtype, scalars[i], where);
  }
  return array;
}

Array integers(DType dtype, Sizes shape, std::span<const Scalar> scalars, Location where) {
  boost::container::small_vector<int64_t, 8> values;
  for (const Scalar& scalar : scalars) {
    if (!fits_integer(dtype, scalar)) fail_to_fit(dtype, scalar, where);
    values.push_back(scalar.integer);
  }
  if (bits_of(dtype) >= 8) return Array::from_integers(dtype, shape, {values.data(), values.size()});
  Array array = zeroed(dtype, shape);
  for (size_t i = 0; i < values.size(); ++i) store_code(array, i, static_cast<uint64_t>(values[i]));
  return array;
}

void flatten(const Nested& literal, Sizes shape, std::vector<Scalar>& scalars, Location where) {
  if (literal.is_list == shape.empty() || (literal.is_list && std::ssize(literal.items) != shape[0])) {
    fail_at(where, "the rows of a tensor's list must all have one length and depth");
  }
  if (!literal.is_list) scalars.push_back(literal.scalar);
  for (const Nested& item : literal.items) flatten(item, shape.subspan(1), scalars, where);
}

}  // namespace

Array make_array(DType dtype, Sizes shape, std::span<const Scalar> scalars, Location where) {
  if (is_real(dtype)) return reals(dtype, shape, scalars, where);
  if (dtype != DType::string) return integers(dtype, shape, scalars, where);
  Array array = Array::allocate(dtype, shape);
  auto* strings = static_cast<std::string*>(array.mutable_data());
  for (const Scalar& scalar : scalars) *strings++ = scalar.text;
  return array;
}

Array make_array(DType dtype, const Scalar& scalar, Location where) {
  return make_array(dtype, {}, {&scalar, 1}, where);
}

Array make_array(DType dtype, const Nested& literal, Location where) {
  std::vector<int64_t> shape;
  for (const Nested* level = &literal; level && level->is_list;
       level = level->items.empty() ? nullptr : level->items.data()) {
    shape.push_back(std::ssize(level->items));
  }
  std::vector<Scalar> scalars;
  flatten(literal, shape, scalars, where);
  return make_array(dtype, shape, scalars, where);
}

}  // namespace clew::detail
