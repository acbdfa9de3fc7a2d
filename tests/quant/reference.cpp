#include "reference.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "clew/quant/encoding.h"

namespace clew::test {
namespace {

using Encoding = Type::Encoding;
using Kind = Type::Kind;

uint64_t ones(int count) { return (uint64_t{1} << count) - 1; }
int bias(const Encoding& type) { return (1 << (type.exponent_bits - 1)) - 1; }

/// One operation in the compute type. The volatile keeps a product from fusing with a sum.
double in_compute(const Encoding& type, double value) {
  const volatile double rounded = type.compute == DType::float32 ? static_cast<float>(value) : value;
  return rounded;
}

uint64_t store_fixed(const Encoding& type, double x) {
  if (std::isnan(x)) return 0;
  const double t = in_compute(type, x * in_compute(type, 1 / type.scale));
  const double end = std::ldexp(1.0, type.bits - (type.is_signed ? 1 : 0));
  const double q =
      std::clamp(std::trunc(in_compute(type, t + std::copysign(0.5, t))), type.is_signed ? -end : 0, end - 1);
  return static_cast<uint64_t>(static_cast<int64_t>(q)) & ones(type.bits);
}

double magnitude(const Encoding& type, double x) {
  return std::isnan(x) || (x < 0 && !type.is_signed) ? 0 : std::abs(x);
}

uint64_t store_float(const Encoding& type, double x) {
  const int e = type.exponent_bits, m = type.mantissa_bits();
  if (std::isnan(x) && e == 8 && m > 0) return ones(8) | uint64_t{1} << (m - 1 + e);
  const double size = magnitude(type, x);
  if (size < std::ldexp(1.0, 1 - bias(type))) return 0;
  int64_t exponent = std::isinf(size) ? 1000 : std::ilogb(size);
  auto digits =
      std::isinf(size) ? 0 : static_cast<uint64_t>(std::round(std::ldexp(size, m - static_cast<int>(exponent))));
  if (digits >> m == 2) ++exponent;
  exponent += bias(type);
  if (exponent > static_cast<int64_t>(ones(e))) exponent = ones(e), digits = e == 8 ? 0 : ones(m);
  return exponent | ((x < 0 ? uint64_t{1} << m : 0) | (digits & ones(m))) << e;
}

double load_number(const Encoding& type, uint64_t bits) {
  if (type.kind != Kind::quant_float) {
    const double q =
        static_cast<double>(bits) - (type.is_signed && bits >> (type.bits - 1) != 0 ? std::ldexp(1.0, type.bits) : 0);
    return type.kind == Kind::quant_int ? q : in_compute(type, in_compute(type, q) * in_compute(type, type.scale));
  }
  const int e = type.exponent_bits, m = type.mantissa_bits(), exponent = static_cast<int>(bits & ones(e));
  const double fraction = std::ldexp(static_cast<double>(bits >> e & ones(m)), -m),
               sign = bits >> (e + m) == 0 ? 1 : -1;
  if (exponent == 255) return fraction == 0 ? sign * HUGE_VAL : NAN;
  return exponent == 0 ? 0 : sign * std::ldexp(1 + fraction, exponent - bias(type));
}

}  // namespace

std::vector<Type::Member> numbers_of(Type type) {
  if (type.kind() == Kind::bit_struct) return {type.members().begin(), type.members().end()};
  if (type.kind() == Kind::quant_array)
    return std::vector<Type::Member>(type.encoding().count, {.type = type.element()});
  return {{.type = type}};
}

uint64_t reference_store(Type type, const std::vector<double>& values) {
  const std::vector<Type::Member> members = numbers_of(type);
  std::map<int, double> largest;
  for (size_t i = 0; i < members.size(); ++i) {
    double& size = largest[members[i].exponent_group];
    size = std::max(size, magnitude(members[i].type.encoding(), values[i]));
  }
  uint64_t word = 0;
  int offset = 0;
  const auto append = [&](uint64_t bits, int count) { word |= bits << offset, offset += count; };
  std::map<int, int> exponents;
  for (size_t i = 0; i < members.size(); ++i) {
    const Encoding& number = members[i].type.encoding();
    const int group = members[i].exponent_group, e = number.exponent_bits, m = number.mantissa_bits();
    if (number.kind == Kind::quant_int) {
      append(static_cast<uint64_t>(static_cast<int64_t>(values[i])) & ones(number.bits), number.bits);
    } else if (group == 0) {
      append(number.kind == Kind::quant_fixed ? store_fixed(number, values[i]) : store_float(number, values[i]),
             number.bits);
    } else {
      const int exponent =
          std::clamp(std::clamp(std::ilogb(largest[group]), -1000, 1000) + bias(number), 0, (1 << e) - 1);
      if (exponents.emplace(group, exponent).second) append(exponent, e);
      const double scaled = std::ldexp(magnitude(number, values[i]), m - 1 + bias(number) - exponent);
      const uint64_t digits = exponent == 0 ? 0 : static_cast<uint64_t>(std::min<double>(std::round(scaled), ones(m)));
      append(digits | (digits != 0 && values[i] < 0 ? uint64_t{1} << m : 0), number.bits - e);
    }
  }
  return word;
}

std::vector<double> reference_load(Type type, uint64_t word) {
  const auto take = [&](int count) { return std::exchange(word, word >> count) & ones(count); };
  std::map<int, int> exponents;
  std::vector<double> values;
  for (const auto& [name, member, group] : numbers_of(type)) {
    const Encoding& number = member.encoding();
    if (group == 0) {
      values.push_back(load_number(number, take(number.bits)));
      continue;
    }
    if (!exponents.contains(group)) exponents[group] = static_cast<int>(take(number.exponent_bits));
    const int m = number.mantissa_bits();
    const double size = std::ldexp(static_cast<double>(take(m)), exponents[group] - bias(number) - (m - 1));
    const bool is_negative = number.is_signed && take(1) != 0;
    values.push_back(exponents[group] == 0 || size == 0 ? 0 : is_negative ? -size : size);
  }
  return values;
}

}  // namespace clew::test
