// The coefficients come from scripts/fit_maths.py.
#include "native/kernel/maths.h"

#include <cmath>
#include <numbers>
#include <string_view>

#include "native/kernel/arithmetic.h"
#include "native/kernel/double_maths.h"

namespace clew::native {
namespace {

using enum DType;

Expr f32(double value) { return real_constant(float32, value); }
Expr f64(double value) { return real_constant(float64, value); }

Expr polynomial(Expr x, std::initializer_list<double> lowest_first) {
  Expr sum;
  for (auto c = std::rbegin(lowest_first); c != std::rend(lowest_first); ++c)
    sum = sum ? fma(sum, x, like(x, *c)) : like(x, *c);
  return sum;
}

// The high part has few enough bits for its product with an exponent to be exact.
constexpr double kLn2High = 0x1.62e4p-1, kLn2Low = std::numbers::ln2 - kLn2High;

Expr exp(Expr x, const Machine& machine) {
  x = clamp(x, f32(-104), f32(89));
  // Adding 1.5·2^23 rounds to an integer, and leaves it in the low bits.
  const Expr shifted = fma(x, f32(std::numbers::log2e), f32(0x1.8p23));
  const Expr n = shifted - f32(0x1.8p23);
  const Expr r = fma(n, f32(-kLn2Low), fma(n, f32(-kLn2High), x));
  const Expr near_one = polynomial(r, {1, 1, 0.499999935, 0.166665207, 0.0416683874, 0.00836870984, 0.0013814613});
  if (machine.has_scalb && x->lanes * 4 == machine.vector_bytes) return call("scalb", near_one, n);
  // 2^n is applied in halves, each a normal number, so that results overflow and underflow gradually.
  const Expr exponent = bit_cast(int32, shifted) - (0x4b400000 - 254);
  const Expr half = exponent >> 1;
  return near_one * bit_cast(float32, half << 23) * bit_cast(float32, (exponent - half) << 23);
}

Expansion log(Expr x) {
  // x = 2^n · (1 + f), with 1 + f between √½ and √2.
  constexpr int32_t kRootHalf = 0x3f3504f3;
  const Expr is_tiny = x < f32(0x1p-126);
  const Expr bits = bit_cast(int32, select(is_tiny, x * f32(0x1p23), x)) - kRootHalf;
  const Expr exponent = cast(float32, bits >> 23);
  const Expr n = select(is_tiny, exponent - f32(23), exponent);
  const Expr f = bit_cast(float32, (bits & 0x7fffff) + kRootHalf) - f32(1);
  const Expr curve = polynomial(f, {-0.499999883, 0.333333256, -0.250015833, 0.200019766, -0.166090777, 0.141817788,
                                    -0.13242976, 0.129046905, -0.0762210897});
  const Expr finite = fma(n, f32(kLn2High), fma(f * f, curve, n * f32(kLn2Low)) + f);
  const Expr special = select(equal(x, 0), f32(-HUGE_VAL), select(x < 0, f32(NAN), x));
  return {select((x > 0) & (x < f32(HUGE_VAL)), finite, special)};
}

/// An odd function x·P(x²)/Q(x²) that rounds to ±1 past `limit`.
Expr saturating(Expr x, double limit, std::initializer_list<double> p, std::initializer_list<double> q) {
  const Expr square = x * x;
  const Expr ratio = x * polynomial(square, p) / polynomial(square, q);
  return clamp(select(square > f32(limit * limit), x, ratio), f32(-1), f32(1));
}

/// An angle less n · π, where n + quarter_turns / 2 is a whole number, and the lowest bit of that number as a sign.
struct ReducedAngle {
  Expr rest, sign;
};

/// π is in three parts, and no product with one of them is rounded.
ReducedAngle reduce_by_fma(Expr x, int quarter_turns) {
  const auto turns_plus = [&](double more) { return fma(x, f32(std::numbers::inv_pi), f32(more)); };
  const Expr shifted = quarter_turns == 0 ? turns_plus(0x1.8p23) : turns_plus(0.5) + f32(0x1.8p23);
  const Expr n = shifted - f32(0x1.8p23) - f32(quarter_turns * 0.5);
  // For an n of 0, all three products are then -0, which leaves the sign of a zero alone.
  const Expr minus_n = quarter_turns == 0 ? f32(0x1.8p23) - shifted : -n;
  const Expr rough = fma(n, f32(-0x1.921fb6p1), x);
  return {fma(minus_n, f32(-0x1.ee59dap-49), fma(minus_n, f32(-0x1.777a5cp-24), rough)), bit_cast(int32, shifted)
                                                                                             << 31};
}

ReducedAngle reduce_in_double(Expr x, int quarter_turns) {
  constexpr double kPiHigh = 0x1.921fb544p1, kPiLow = 0x1.0b4611a626331p-33;
  const Expr wide = cast(float64, x);
  const auto turns_plus = [&](double more) { return fma(wide, f64(std::numbers::inv_pi), f64(more)); };
  const Expr shifted = quarter_turns == 0 ? turns_plus(0x1.8p52) : turns_plus(0.5) + f64(0x1.8p52);
  const Expr n = shifted - f64(0x1.8p52) - f64(quarter_turns * 0.5);
  return {cast(float32, fma(n, f64(-kPiLow), fma(n, f64(-kPiHigh), wide))), cast(int32, bit_cast(int64, shifted))
                                                                                << 31};
}

/// sin(x + quarter_turns · π/2). Either reduction is exact enough up to the limit.
Expansion sine(Expr x, int quarter_turns, const Machine& machine) {
  const auto [r, sign] = (machine.has_fma ? reduce_by_fma : reduce_in_double)(x, quarter_turns);
  const Expr square = r * r;
  const Expr value = fma(r, polynomial(square, {0, -0.166666555, 0.00833295899, -0.000198016896, 2.5883219e-06}), r);
  return {clamp(bit_cast(float32, bit_cast(int32, value) ^ sign), f32(-1), f32(1)), abs(x) > f32(1e6)};
}

/// 2^(y · log2 x) in double, which has the bits to spare that a large product needs. Both series are Taylor's.
Expansion power(Expr x, Expr y) {
  constexpr int64_t kRootHalf = 0x3fe6a09e667f3bcd;
  const Expr bits = apply(Op::sub, bit_cast(int64, cast(float64, abs(x))), kRootHalf);
  const Expr near_one = bit_cast(float64, apply(Op::add, bits & ((int64_t{1} << 52) - 1), kRootHalf));
  const Expr s = (near_one - 1) / (near_one + 1);
  const Expr atanh = s * polynomial(s * s, {1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13});
  const Expr log2 = fma(atanh, f64(2 * std::numbers::log2e), cast(float64, cast(int32, bits >> 32) >> 20));
  const Expr t = clamp(select(equal(x, 0), f64(-1e200), log2) * cast(float64, y), f64(-200), f64(200));
  const Expr shifted = t + f64(0x1.8p52), r = (t - (shifted - f64(0x1.8p52))) * f64(std::numbers::ln2);
  const Expr fraction = polynomial(r, {1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320});
  const Expr scaled = apply(Op::add, bit_cast(int64, fraction), bit_cast(int64, shifted) << 52);
  const Expr magnitude = cast(float32, bit_cast(float64, scaled));

  const auto is_whole = [](Expr e) { return equal(apply(Op::floor, e), e); };
  const Expr is_negative = (bit_cast(int32, x) < 0) & is_whole(y) & ~is_whole(y * f32(0.5));
  return {select((x < 0) & ~is_whole(y), f32(NAN), select(is_negative, -magnitude, magnitude)),
          ~(abs(x) < f32(HUGE_VAL)) | ~(abs(y) < f32(HUGE_VAL))};
}

/// Adding 2²³ leaves no bits for a fraction. The result always has the sign of `x`.
Expr whole_number(Op rounding, Expr x) {
  const auto signed_as_x = [&](Expr value) {
    return bit_cast(float32, bit_cast(uint32, abs(value)) | (bit_cast(uint32, x) & 0x80000000));
  };
  const Expr nearest = select(abs(x) < f32(0x1p23), signed_as_x(abs(x) + f32(0x1p23) - f32(0x1p23)), x);
  if (rounding == Op::round) return nearest;
  return signed_as_x(rounding == Op::floor ? select(nearest > x, nearest - f32(1), nearest)
                                           : select(nearest < x, nearest + f32(1), nearest));
}

Expr to_bfloat(Expr x) {
  const Expr bits = bit_cast(uint32, x);
  const Expr nearest_even = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  return bit_cast(bfloat16, cast(uint16, select(is_nan(x), (bits >> 16) | 0x40, nearest_even)));
}

/// How much larger the bias of a float's exponent is than a float16's, in its place.
constexpr int64_t kHalfBias = (127 - 15) << 23;

Expr from_half(Expr x) {
  const Expr bits = cast(int32, bit_cast(uint16, x)), size = bits & 0x7fff;
  const Expr subnormal = bit_cast(int32, cast(float32, size) * f32(0x1p-24));
  const Expr other = select(size < 0x7c00, (size << 13) + kHalfBias, (size << 13) | 0x7f800000);
  return bit_cast(float32, select(size < 0x400, subnormal, other) | ((bits & 0x8000) << 16));
}

Expr to_half(Expr x) {
  const Expr size = bit_cast(int32, abs(x));
  // The last place of a float near 0.5 is that of a subnormal float16.
  const Expr subnormal = bit_cast(int32, abs(x) + f32(0.5)) - 0x3f000000;
  const Expr normal = (size - kHalfBias + 0xfff + ((size >> 13) & 1)) >> 13;
  const Expr finite = select(abs(x) < f32(0x1p-14), subnormal, min(normal, 0x7c00));
  return bit_cast(float16, cast(uint16, select(is_nan(x), 0x7e00, finite) | ((bit_cast(int32, x) >> 16) & 0x8000)));
}

}  // namespace

Expansion expand_call(Expr call, const Machine& machine) {
  if (call->type == float64) return expand_call_of_doubles(call, machine);
  if (call->type != float32) return {};
  const std::string_view name = call->function();
  const Expr x = call->args[0];
  if (name == "exp") return {exp(x, machine)};
  if (name == "log") return log(x);
  if (name == "pow") return power(x, call->args[1]);
  if (name == "sin" || name == "cos") return sine(x, name == "cos" ? 1 : 0, machine);
  if (name == "tanh") {
    return {saturating(x, 9.02, {1, 0.133797017, 0.00349401512, 2.05831623e-05, 1.33186404e-08},
                       {1, 0.467130169, 0.0258709994, 0.000328306103, 7.7618402e-07})};
  }
  if (name == "erf") {
    return {saturating(x, 3.92, {1.12837915, 0.190404156, 0.0527483924, 0.00376551234, 0.000284879503, 2.05009282e-06},
                       {1, 0.502074031, 0.114108134, 0.0149690059, 0.00116250863, 3.80916058e-05})};
  }
  return {};
}

Expr expand_operation(Expr e, const Machine& machine) {
  if (e->op == Op::round || e->op == Op::floor || e->op == Op::ceil)
    return e->type == float32 && !machine.has_rounding ? whole_number(e->op, e->args[0]) : Expr();
  if (e->op != Op::cast) return {};
  const Expr x = e->args[0];
  if (x->type == bfloat16) return bit_cast(float32, cast(uint32, bit_cast(uint16, x)) << 16);
  if (e->type == bfloat16) return to_bfloat(x);
  return machine.has_halves ? Expr() : x->type == float16 ? from_half(x) : e->type == float16 ? to_half(x) : Expr();
}

}  // namespace clew::native
