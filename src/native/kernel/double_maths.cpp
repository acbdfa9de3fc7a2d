// Each series is Taylor's, taken until its next term is far below the last place.
#include "native/kernel/double_maths.h"

#include <cmath>
#include <numbers>
#include <string_view>

#include "native/kernel/arithmetic.h"

namespace clew::native {
namespace doubles {

using enum DType;

Expr f64(double value) { return real_constant(float64, value); }

Expr series(Expr x, int count, const std::function<double(int)>& coefficient) {
  Exprs terms;
  for (int k = 0; k < count; ++k) terms.push_back(f64(coefficient(k)));
  for (; terms.size() > 1; x = x * x) {
    for (size_t i = 0; i < terms.size(); i += 2)
      terms[i / 2] = i + 1 < terms.size() ? fma(terms[i + 1], x, terms[i]) : terms[i];
    terms.resize((terms.size() + 1) / 2);
  }
  return terms[0];
}

double inverse_factorial(int n) { return 1 / std::round(std::tgamma(n + 1)); }

Expr power_of_two(Expr exponent) { return bit_cast(float64, apply(Op::add, exponent << 52, int64_t{1023} << 52)); }

Expr with_sign_of(Expr magnitude, Expr x) {
  return bit_cast(float64, bit_cast(int64, magnitude) | (bit_cast(int64, x) & INT64_MIN));
}

}  // namespace doubles

namespace {

using namespace doubles;

/// Adding this rounds to an integer, and leaves that in the low bits.
constexpr double kRounder = 0x1.8p52;
/// The high part has few enough bits for its product with an exponent to be exact.
constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

Expr bits_of(Expr x) { return bit_cast(int64, x); }

/// e^x as 2^n · (1 + rest).
struct Exponential {
  Expr shifted, n, rest;

  explicit Exponential(Expr x) : shifted(fma(x, f64(std::numbers::log2e), f64(kRounder))), n(shifted - f64(kRounder)) {
    const Expr high = fma(n, f64(-kLn2High), x), low = n * f64(-kLn2Low), r = high + low;
    rest = high + fma(r * r, series(r, 12, [](int k) { return inverse_factorial(k + 2); }), low);
  }
};

Expr exp(Expr x, const Machine& machine) {
  const Exponential e(clamp(x, f64(-746), f64(710)));
  const Expr near_one = e.rest + f64(1);
  if (machine.has_scalb && x->lanes * 8 == machine.vector_bytes) return call("scalb", near_one, e.n);
  // 2^n is applied in halves, each a normal number, so that results overflow and underflow gradually.
  const Expr half = bits_of(fma(e.n, f64(0.5), f64(kRounder)));
  return near_one * power_of_two(half) * power_of_two(apply(Op::sub, bits_of(e.shifted), half));
}

/// With m = e^(2|x|) - 1, it is m / (m + 2), which is corrected for the roundings of both sums.
Expr tanh(Expr x) {
  const Exponential e(min(abs(x), f64(20)) * f64(2));
  const Expr scale = power_of_two(bits_of(e.shifted)), scaled = scale * e.rest, whole = scale - f64(1);
  const Expr m = whole + scaled, m_error = scaled - (m - whole);
  const Expr below = m + f64(2), added = below - m;
  const Expr below_error = ((m - (below - added)) + (f64(2) - added)) + m_error;
  const Expr inverse = f64(1) / below, rough = m * inverse;
  return with_sign_of(fma(fma(-rough, below_error, fma(-rough, below, m) + m_error), inverse, rough), x);
}

/// With x = 2^n · (1 + f) and s = f / (2 + f), log(1 + f) is 2 atanh s, which is written so that f is added last.
Expr log(Expr x) {
  constexpr int64_t kRootHalf = 0x3fe6a09e667f3bcd;
  const Expr is_tiny = x < f64(0x1p-1022);
  const Expr bits = apply(Op::sub, bits_of(select(is_tiny, x * f64(0x1p52), x)), kRootHalf);
  const Expr exponent = cast(float64, cast(int32, bits >> 32) >> 20), n = select(is_tiny, exponent - f64(52), exponent);
  const Expr f = bit_cast(float64, apply(Op::add, bits & ((int64_t{1} << 52) - 1), kRootHalf)) - f64(1);
  const Expr s = f / (f + f64(2)), z = s * s, half_square = f64(0.5) * f * f;
  const Expr tail = fma(z, series(z, 10, [](int k) { return 2.0 / (2 * k + 3); }), half_square);
  const Expr finite = fma(n, f64(kLn2High), f - (half_square - fma(s, tail, n * f64(kLn2Low))));
  return select((x > 0) & (x < f64(HUGE_VAL)), finite, select(equal(x, 0), f64(-HUGE_VAL), select(x < 0, f64(NAN), x)));
}

/// sin(x + quarter_turns · π/2). The sine and the cosine of one angle share all but the last steps.
Expansion sine(Expr x, int quarter_turns) {
  // Three parts of π/2 have 33 bits each, so their products with up to 2^20 quarter turns are exact.
  const Expr shifted = fma(x, f64(2 * std::numbers::inv_pi), f64(kRounder)), n = shifted - f64(kRounder);
  Expr high = fma(n, f64(-0x1.921fb544p0), x), low = n * f64(-0x1.b839a252049c1p-104);
  for (const double part : {0x1.0b4611a6p-34, 0x1.3198a2ep-69}) {
    const Expr less = fma(n, f64(-part), high);
    low = low + fma(n, f64(-part), high - less);
    high = less;
  }
  const Expr z = high * high, half = z * f64(0.5), rough = f64(1) - half;
  const auto alternating = [&](int first, int count) {
    return series(z, count, [=](int k) { return (k % 2 == 0 ? 1 : -1) * inverse_factorial(first + 2 * k); });
  };
  const Expr odd = high - fma(high * z, alternating(3, 8), -(low * rough));
  const Expr even = rough + (((f64(1) - rough) - half) + fma(z * z, alternating(4, 7), -(high * low)));
  const Expr turns = apply(Op::add, bits_of(shifted), quarter_turns);
  const Expr value = bit_cast(float64, bits_of(select(equal(turns & 1, 0), odd, even)) ^ ((turns << 62) & INT64_MIN));
  return {quarter_turns == 0 ? select(equal(x, 0), x, value) : value, abs(x) > f64(1e6)};
}

}  // namespace

Expansion expand_call_of_doubles(Expr call, const Machine& machine) {
  // Without vectors, the C library is as fast and its code is shared.
  if (machine.vector_bytes < 16) return {};
  const std::string_view name = call->function();
  const Expr x = call->args[0];
  if (name == "exp") return {exp(x, machine)};
  if (name == "log") return {log(x)};
  if (name == "tanh") return {tanh(x)};
  if (name == "sin" || name == "cos") return sine(x, name == "cos" ? 1 : 0);
  return {};
}

}  // namespace clew::native
