#include "native/kernel/narrow.h"

#include <cmath>

#include "native/kernel/arithmetic.h"

namespace clew::native {
namespace {

using enum DType;

constexpr int kMantissa = 23, kBias = 127, kMagnitude = 0x7fffffff, kInfinity = 0x7f800000, kNotANumber = 0x7fc00000;

/// A real with a sign. The last three members are codes without the sign, but for a NaN in the place of -0.
struct Format {
  int bits, mantissa, bias, largest, overflow, not_a_number;

  int sign() const { return 1 << (bits - 1); }
  bool has_negative_zero() const { return bits < 8 || not_a_number != sign(); }
};

Format format_of(DType type) {
  switch (type) {
    case float8e4m3fn: return {8, 3, 7, 0x7e, 0x7f, 0x7f};
    case float8e4m3fnuz: return {8, 3, 8, 0x7f, 0x80, 0x80};
    case float8e5m2: return {8, 2, 15, 0x7b, 0x7c, 0x7e};
    case float8e5m2fnuz: return {8, 2, 16, 0x7f, 0x80, 0x80};
    default: return {4, 1, 1, 7, 7, 8};
  }
}

Expr i32(int value) { return constant(int32, value); }
Expr power_of_two(int exponent) { return real_constant(float32, std::ldexp(1.0, exponent)); }

Expr decode(Expr code, const Format& f) {
  const Expr magnitude = code & (f.sign() - 1);
  const Expr normal = (magnitude << (kMantissa - f.mantissa)) + ((kBias - f.bias) << kMantissa);
  const Expr subnormal = bit_cast(int32, cast(float32, magnitude) * power_of_two(1 - f.bias - f.mantissa));
  Expr bits = select(magnitude < (1 << f.mantissa), subnormal, normal);
  if (f.largest < f.sign() - 1) bits = select(magnitude > f.largest, kNotANumber, bits);
  if (f.bits == 8 && f.overflow != f.not_a_number) bits = select(equal(magnitude, f.overflow), kInfinity, bits);
  if (!f.has_negative_zero()) bits = select(equal(code, f.sign()), kNotANumber, bits);
  return bit_cast(float32, bits | ((code & f.sign()) << (32 - f.bits)));
}

Expr encode(Expr x, const Format& f, bool saturates) {
  const int dropped = kMantissa - f.mantissa;
  const Expr bits = bit_cast(int32, x), magnitude = bits & kMagnitude;
  const Expr rounded = (magnitude + ((1 << (dropped - 1)) - 1) + ((magnitude >> dropped) & 1)) >> dropped;
  // Adding a number whose last place is the smallest subnormal rounds to a multiple of that.
  const Expr anchor = power_of_two(dropped + 1 - f.bias);
  Expr code = select(abs(x) < power_of_two(1 - f.bias), bit_cast(int32, abs(x) + anchor) - bit_cast(int32, anchor),
                     rounded - ((kBias - f.bias) << f.mantissa));
  code = select(is_nan(x), f.not_a_number, select(code > f.largest, saturates ? f.largest : f.overflow, code));
  const Expr with_sign = code | ((bits >> (32 - f.bits)) & f.sign());
  return f.has_negative_zero() ? with_sign : select(equal(code, 0), code, with_sign);
}

Expr encode_exponent(Expr x, Rounding rounding) {
  constexpr int kLargest = 254, kNoExponent = 255, kOne = 1 << kMantissa;
  const Expr magnitude = bit_cast(int32, x) & kMagnitude;
  // The smallest value is a subnormal float, half way to the first normal one.
  const Expr evened = select(magnitude < kOne, max(magnitude * 2 - kOne, 0), magnitude);
  const int bump = rounding.mode == Rounding::up ? kOne - 1 : rounding.mode == Rounding::nearest ? kOne / 2 : 0;
  const Expr code = (evened + bump) >> kMantissa;
  if (rounding.saturates) return select(is_nan(x), kNoExponent, min(code, kLargest));
  return select(is_nan(x) | (magnitude < kOne / 2), kNoExponent, code);
}

/// Rounds to odd, so that a second rounding to fewer bits gives what a single one would.
Expr to_float(Expr x) {
  const Expr near = cast(float32, x);
  if (x->type != float64) return near;
  const Expr back = cast(float64, near), toward_zero = bit_cast(int32, near) - cast(int32, abs(back) > abs(x));
  return bit_cast(float32, toward_zero | cast(int32, ~equal(back, x)));
}

}  // namespace

Expr from_narrow(Expr x) {
  const DType type = declared(x->type);
  const Expr code = cast(int32, bit_cast(uint8, x));
  if (!is_real(type)) {
    const int sign = is_signed(type) ? 1 << (bits_of(type) - 1) : 0;
    return sign == 0 ? code : (code ^ sign) - sign;
  }
  if (type != float8e8m0) return decode(code, format_of(type));
  return bit_cast(float32, select(equal(code, 255), i32(kNotANumber), max(code << kMantissa, 1 << (kMantissa - 1))));
}

Expr to_narrow(DType type, Expr x, Rounding rounding) {
  type = declared(type);
  const Expr code = !is_real(type)       ? cast(int32, x) & ((1 << bits_of(type)) - 1)
                    : type == float8e8m0 ? encode_exponent(to_float(x), rounding)
                                         : encode(to_float(x), format_of(type), rounding.saturates);
  return bit_cast(unpacked(type), cast(uint8, code));
}

}  // namespace clew::native
