// Interval arithmetic in double: the set of results that the rules of docs/numerics.md allow for one element.
#pragma once

#include <algorithm>
#include <cmath>

#include "clew/dtype.h"

namespace clew::oracle {

/// The relative error of one rounding to float.
inline constexpr double kRoundoff = 0x1p-24;
/// The least float above 0, which bounds the error of an underflow.
inline constexpr double kTiny = 0x1p-149;

/// The numbers from `low` to `high`, which may be infinite, and perhaps NaN. A zero stands for both signs.
struct Range {
  double low = 0, high = 0;
  bool may_be_nan = false;

  bool has_numbers() const { return low <= high; }
  bool is_finite() const { return !may_be_nan && std::abs(low) + std::abs(high) < HUGE_VAL; }
  /// Whether one result alone is allowed.
  bool is_exact() const { return may_be_nan ? !has_numbers() : low == high; }
  bool contains(double x) const { return std::isnan(x) ? may_be_nan : low <= x && x <= high; }
  double magnitude() const { return std::max(std::abs(low), std::abs(high)); }
};

inline constexpr Range kNan{HUGE_VAL, -HUGE_VAL, true}, kAnything{-HUGE_VAL, HUGE_VAL, true};

inline Range exactly(double x) { return std::isnan(x) ? kNan : Range{x, x}; }
inline Range either(Range a, Range b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high), a.may_be_nan || b.may_be_nan};
}

/// Rounding is monotonic, so the ends decide. A narrow real is rounded from float. Other types are left as they are.
Range rounded(Range x, DType type = DType::float32);
inline Range perhaps_rounded(Range x, DType type = DType::float32) { return either(x, rounded(x, type)); }
/// After an error of at most `roundings` times that of one rounding. Zeros and signs stay.
Range within(Range x, double roundings);

// These do not round to float.
inline Range operator-(Range x) { return {-x.high, -x.low, x.may_be_nan}; }
Range operator+(Range a, Range b);
inline Range operator-(Range a, Range b) { return a + -b; }
Range product_with_infinities(Range a, Range b);
inline Range operator*(Range a, Range b) {
  if (!a.is_finite() || !b.is_finite()) return product_with_infinities(a, b);
  const double p = a.low * b.low, q = a.low * b.high, r = a.high * b.low, s = a.high * b.high;
  return {std::min(std::min(p, q), std::min(r, s)), std::max(std::max(p, q), std::max(r, s))};
}
Range operator/(Range a, Range b);
Range abs(Range x);
inline Range square(Range x) { return abs(x) * abs(x); }
Range sqrt(Range x);
/// NaN if either is.
Range max(Range a, Range b);
inline Range min(Range a, Range b) { return -max(-a, -b); }
/// 0, 1 or both.
Range less(Range a, Range b);
Range equal(Range a, Range b);

// These have the errors that docs/numerics.md allows.
Range exp(Range x);
Range log(Range x);
Range tanh(Range x);
Range erf(Range x);

}  // namespace clew::oracle
