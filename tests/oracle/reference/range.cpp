#include "oracle/reference/range.h"

#include <bit>
#include <cstdint>

namespace clew::oracle {
namespace {

/// To the nearest number of `digits` bits with an exponent of at most `top`, as IEEE 754 does it.
double narrowed(double x, int digits, int top) {
  if (x == 0 || std::isinf(x)) return x;
  const double step = std::ldexp(1.0, std::max(std::ilogb(x), 1 - top) - digits + 1);
  const double nearest = std::nearbyint(x / step) * step;
  return std::ilogb(nearest) > top ? x * HUGE_VAL : nearest;
}

double nearest(double x, DType type) {
  switch (type) {
    case DType::float32: return static_cast<float>(x);
    case DType::float16: return narrowed(static_cast<float>(x), 11, 15);
    case DType::bfloat16: return narrowed(static_cast<float>(x), 8, 127);
    default: return x;
  }
}

/// An inexact sum is made odd, so that it rounds to the same float as the true one.
double sum_or(double a, double b, double if_nan) {
  const double sum = a + b;
  if (!std::isfinite(sum)) return std::isnan(sum) ? if_nan : sum;
  const double from_b = sum - a, error = (a - (sum - from_b)) + (b - from_b);
  return error == 0 || std::bit_cast<uint64_t>(sum) % 2 == 1 ? sum : std::nextafter(sum, error * HUGE_VAL);
}

/// Of a function that rises from `least` on, and is NaN below.
Range image(Range x, double (*function)(double), double least = -HUGE_VAL) {
  if (!x.has_numbers() || x.high < least) return kNan;
  return {function(std::max(x.low, least)), function(x.high), x.may_be_nan || x.low < least};
}

Range within_ulps(Range x, double ulps) { return within(x, 2 * ulps); }
Range at_most_one(Range x) { return min(max(x, exactly(-1)), exactly(1)); }
Range truth(bool may_hold, bool may_fail) { return {may_fail ? 0.0 : 1.0, may_hold ? 1.0 : 0.0}; }

}  // namespace

Range rounded(Range x, DType type) { return {nearest(x.low, type), nearest(x.high, type), x.may_be_nan}; }

Range within(Range x, double roundings) {
  const auto raised = [&](double end) {
    if (end == 0 || std::isinf(end)) return end;
    const double moved = end + roundings * (std::abs(end) * kRoundoff + kTiny / 2);
    return end < 0 ? std::min(moved, 0.0) : moved;
  };
  return perhaps_rounded({-raised(-x.low), raised(x.high), x.may_be_nan});
}

Range operator+(Range a, Range b) {
  if (!a.has_numbers() || !b.has_numbers()) return kNan;
  const bool may_clash = (a.high == HUGE_VAL && b.low == -HUGE_VAL) || (a.low == -HUGE_VAL && b.high == HUGE_VAL);
  return {sum_or(a.low, b.low, HUGE_VAL), sum_or(a.high, b.high, -HUGE_VAL), a.may_be_nan || b.may_be_nan || may_clash};
}

Range product_with_infinities(Range a, Range b) {
  if (!a.has_numbers() || !b.has_numbers()) return kNan;
  Range product{HUGE_VAL, -HUGE_VAL, a.may_be_nan || b.may_be_nan};
  for (const double corner : {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high})
    product = either(product, exactly(corner));
  const auto meet_zero = [&](Range other) {
    product.may_be_nan |= other.magnitude() == HUGE_VAL;
    if (other.low < HUGE_VAL && other.high > -HUGE_VAL) product = either(product, {});
  };
  if (a.contains(0)) meet_zero(b);
  if (b.contains(0)) meet_zero(a);
  return product;
}

Range operator/(Range a, Range b) {
  if (!a.has_numbers() || !b.has_numbers()) return kNan;
  if (b.contains(0)) return kAnything;
  Range quotient{HUGE_VAL, -HUGE_VAL, a.may_be_nan || b.may_be_nan};
  for (const double corner : {a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high})
    quotient = either(quotient, exactly(corner));
  // Every corner is NaN, but a finite number lies between them.
  return quotient.has_numbers() || a.low == a.high ? quotient : either(quotient, {});
}

Range abs(Range x) { return x.has_numbers() ? Range{std::max({x.low, -x.high, 0.0}), x.magnitude(), x.may_be_nan} : x; }

Range max(Range a, Range b) {
  if (!a.has_numbers() || !b.has_numbers()) return kNan;
  return {std::max(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

Range less(Range a, Range b) { return truth(a.low < b.high, a.may_be_nan || b.may_be_nan || a.high >= b.low); }

Range equal(Range a, Range b) {
  const bool overlap = std::max(a.low, b.low) <= std::min(a.high, b.high);
  return truth(overlap, !overlap || !a.is_exact() || !b.is_exact());
}

Range sqrt(Range x) { return image(x, std::sqrt, 0); }
Range exp(Range x) { return within_ulps(image(x, std::exp), 1.5); }
Range log(Range x) { return within_ulps(image(x, std::log, 0), 1.5); }
Range tanh(Range x) { return at_most_one(within_ulps(image(x, std::tanh), 7)); }
Range erf(Range x) { return at_most_one(within_ulps(image(x, std::erf), 7)); }

}  // namespace clew::oracle
