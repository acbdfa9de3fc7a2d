// Floats are worked out as doubles. Each series is Taylor's, taken until its next term is far below the last place.
#include "native/kernel/own_maths.h"

#include <cmath>
#include <map>
#include <numbers>
#include <string_view>

#include "native/kernel/arithmetic.h"
#include "native/kernel/double_maths.h"
#include "native/machine/gpu.h"

namespace clew::native {
namespace {

using enum DType;
using namespace doubles;

constexpr double kHalfPi = std::numbers::pi / 2;
/// Past this, 1 is lost beside a number's square.
constexpr double kLarge = 1e9;

Expr word(uint64_t bits) { return constant(uint64, static_cast<int64_t>(bits)); }
Expr is_finite(Expr x) { return abs(x) < f64(HUGE_VAL); }
Expr is_whole(Expr x) { return equal(apply(Op::floor, x), x); }

// Angles

/// The bits of 2/π, after a word of zeros.
constexpr auto kTwoOverPi = std::to_array<uint64_t>({0,
                                                     0xa2f9836e4e441529,
                                                     0xfc2757d1f534ddc0,
                                                     0xdb6295993c439041,
                                                     0xfe5163abdebbc561,
                                                     0xb7246e3a424dd2e0,
                                                     0x06492eea09d1921c,
                                                     0xfe1deb1cb129a73e,
                                                     0xe88235f52ebb4484,
                                                     0xe99c7026b45f7e41,
                                                     0x3991d639835339f4,
                                                     0x9c845f8bbdf9283b,
                                                     0x1ff897ffde05980f,
                                                     0xef2f118b5a0a6d1f,
                                                     0x6d367ecf27cb09b7,
                                                     0x4f463f669e5fea2d,
                                                     0x7527bac7ebe5f17b,
                                                     0x3d0739f78a5292ea,
                                                     0x6bfb5fb11f8d5d08,
                                                     0x56033046fc7b6bab});

/// An angle as a number of quarter turns, and a rest of at most π/4.
struct Turns {
  Expr quarters, rest;
};

/// After Payne and Hanek. With |x| = m · 2^e, the earlier bits of 2/π give whole turns, and the 192 next are enough.
Turns turns_of_large(Expr x) {
  const Expr bits = bit_cast(uint64, abs(x)), low_half = word(0xffffffff);
  const Expr m = (bits & word((uint64_t{1} << 52) - 1)) | word(uint64_t{1} << 52);
  const Expr first = max(bits >> 52, word(1023)) - word(1075 + 2 - 64), shift = first & word(63);
  Exprs words, limbs;
  for (size_t i = 0; i < 4; ++i) {
    Exprs choices;
    for (size_t at = i; at + 3 < kTwoOverPi.size() + i; ++at) choices.push_back(word(kTwoOverPi.at(at)));
    words.push_back(pick(cast(int64, first >> 6), choices));
  }
  for (size_t i = 3; i-- > 0;) {
    const Expr window = (words[i] << shift) | ((words[i + 1] >> 1) >> (word(63) - shift));
    limbs.insert(limbs.end(), {window & low_half, window >> 32});
  }
  Exprs product;
  Expr carry = word(0);
  for (size_t i = 0; i < limbs.size(); ++i) {
    const Expr by_low = limbs[i] * (m & low_half);
    const Expr sum = carry + (by_low & low_half) + (i > 0 ? limbs[i - 1] * (m >> 32) : word(0));
    product.push_back(sum & low_half);
    carry = (sum >> 32) + (by_low >> 32);
  }
  const Expr high = (product[5] << 32) | product[4], low = (product[3] << 32) | product[2];
  const Expr fraction =
      fma(cast(float64, low << 2), f64(0x1p-64), cast(float64, bit_cast(int64, (high << 2) | (low >> 62))));
  return {(high + word(uint64_t{1} << 61)) >> 62, fraction * f64(kHalfPi * 0x1p-64)};
}

/// sin(x + quarter_turns · π/2).
Expr sine(Expr x, int quarter_turns) {
  const auto near = [](const char* name, Expr angle) {
    return expand_call_of_doubles(call(name, angle), gpu_machine());
  };
  const auto [usual, is_large] = near(quarter_turns == 0 ? "sin" : "cos", x);
  const auto [quarters, rest] = turns_of_large(x);
  const Expr turns = quarters + word(quarter_turns);
  const Expr size = select(equal(turns & word(1), word(0)), near("sin", rest).value, near("cos", rest).value);
  const Expr is_negative = ~equal(turns & word(2), word(0)) ^ (native::boolean(quarter_turns == 0) & (x < 0));
  return select(is_finite(x), select(is_large, select(is_negative, -size, size), usual), f64(NAN));
}

/// Halving the angle twice brings its tangent below 0.2.
Expr arc_tangent(Expr x) {
  const Expr is_steep = abs(x) > f64(1), slope = select(is_steep, f64(1) / abs(x), abs(x));
  Expr t = slope;
  for (int i = 0; i < 2; ++i) t = t / (f64(1) + sqrt(fma(t, t, f64(1))));
  const Expr angle = f64(4) * t * series(t * t, 12, [](int k) { return (k % 2 == 0 ? 1.0 : -1.0) / (2 * k + 1); });
  return with_sign_of(select(is_steep, f64(kHalfPi) - angle, select(slope < f64(1 / kLarge), slope, angle)), x);
}

// Logarithms and the hyperbolic functions

/// The quotient makes up for the rounding of 1 + x.
Expr log_of_one_plus(Expr x) {
  const Expr sum = x + f64(1);
  return select(equal(sum, 1) | equal(x, f64(HUGE_VAL)), x, call("log", sum) * (x / (sum - f64(1))));
}

/// A positive number as 2^exponent · fraction, with that between √½ and √2.
struct Parts {
  explicit Parts(Expr x) {
    constexpr int64_t kRootHalf = 0x3fe6a09e667f3bcd;
    const Expr is_tiny = x < f64(0x1p-1022);
    const Expr bits = apply(Op::sub, bit_cast(int64, select(is_tiny, x * f64(0x1p52), x)), kRootHalf);
    exponent = cast(float64, cast(int32, bits >> 52)) - select(is_tiny, f64(52), f64(0));
    fraction = bit_cast(float64, apply(Op::add, bits & ((int64_t{1} << 52) - 1), kRootHalf));
  }
  Expr exponent, fraction;
};

Expr binary_log(Expr x) {
  const Parts parts(x);
  return select((x > 0) & is_finite(x), fma(call("log", parts.fraction), f64(std::numbers::log2e), parts.exponent),
                call("log", x));
}

/// (e^|x| + sign · e^-|x|) / 2, by a root that does not overflow before the result does.
Expr mean_of_exponentials(Expr x, double sign) {
  const Expr root = call("exp", abs(x) * f64(0.5));
  return fma(root * f64(0.5), root, f64(0.5 * sign) / (root * root));
}

Expr hyperbolic_sine(Expr x) {
  const Expr t = call("tanh", x * f64(0.5)), small = select(abs(x) < f64(1 / kLarge), x, (t + t) / fma(-t, t, f64(1)));
  return select(abs(x) < f64(1), small, with_sign_of(mean_of_exponentials(x, -1), x));
}

/// log(1 + rest), which for a large `x` is log(2x).
Expr area(Expr x, Expr rest) {
  return select(x > f64(kLarge), call("log", x) + f64(std::numbers::ln2), log_of_one_plus(rest));
}

Expr area_sine(Expr x) {
  const Expr square = x * x;
  return with_sign_of(area(abs(x), abs(x) + square / (f64(1) + sqrt(square + f64(1)))), x);
}

Expr area_cosine(Expr x) {
  const Expr t = x - f64(1);
  return select(t < 0, f64(NAN), area(x, t + sqrt(t * (t + f64(2)))));
}

Expr area_tangent(Expr x) {
  const Expr a = abs(x);
  return select(a <= f64(1), with_sign_of(f64(0.5) * log_of_one_plus((a + a) / (f64(1) - a)), x), f64(NAN));
}

/// Near zero, a series of positive terms. Further out, Laplace's continued fraction for what is left of 1.
Expr error_function(Expr x) {
  const Expr a = min(abs(x), f64(7)), square = a * a;
  const Expr bell = call("exp", -square) * (f64(1) - fma(a, a, -square)) * f64(std::numbers::inv_sqrtpi);
  Expr sum = f64(1), fraction = a;
  for (int k = 24; k > 0; --k) sum = fma(sum, square * f64(2.0 / (2 * k + 1)), f64(1));
  for (int k = 140; k > 0; --k) fraction = a + f64(k / 2.0) / fraction;
  return with_sign_of(select(a < f64(1.25), a * (f64(2) * bell * sum), f64(1) - bell / fraction), x);
}

// Powers

/// The sum of two doubles, the second of which is far smaller.
struct Pair {
  Expr high, low;
};

Pair operator+(Pair a, Pair b) {
  const Expr sum = a.high + b.high, added = sum - a.high;
  const Expr low = ((a.high - (sum - added)) + (b.high - added)) + (a.low + b.low), high = sum + low;
  return {high, low - (high - sum)};
}

Pair operator*(Pair a, Pair b) {
  const Expr high = a.high * b.high;
  return {high, fma(a.low, b.high, fma(a.high, b.low, fma(a.high, b.high, -high)))};
}

Pair exactly(Expr x) { return {x, f64(0)}; }
Pair ln2() { return {f64(std::numbers::ln2), f64(0x1.abc9e3b39803fp-56)}; }

/// With s = (m - 1) / (m + 1), log m is 2s + 2s³/3 and so on. Those two terms are pairs, which leaves 65 good bits.
Pair precise_log(Expr x) {
  const Parts parts(x);
  const Expr above = parts.fraction - f64(1);
  const Pair below = exactly(parts.fraction) + exactly(f64(1));
  const Expr rough = above / below.high, square = rough * rough;
  const Pair s{rough, fma(-rough, below.low, fma(-rough, below.high, above)) / below.high};
  const Expr rest = square * series(square, 12, [](int k) { return 2.0 / (2 * k + 5); });
  const Pair two_thirds{f64(2.0 / 3), f64(0x1.5555555555555p-55)};
  return exactly(parts.exponent) * ln2() + (s + s + s * s * s * (two_thirds + exactly(rest)));
}

/// It is rounded only once, so that a power which a double can hold is exact.
Expr precise_exp(Pair x) {
  const Expr n = apply(Op::round, x.high * f64(std::numbers::log2e)), half = apply(Op::floor, n * f64(0.5));
  const Pair r = x + exactly(-n) * ln2();
  const Expr rest = r.high * series(r.high, 12, [](int k) { return inverse_factorial(k + 3); });
  const Pair near_one = exactly(f64(1)) + (r + r * r * (exactly(f64(0.5)) + exactly(rest)));
  return near_one.high * power_of_two(cast(int64, half)) * power_of_two(cast(int64, n - half));
}

Expr power(Expr x, Expr y) {
  const Expr size = abs(x), is_odd = is_whole(y) & ~is_whole(y * f64(0.5));
  const Pair exponent = precise_log(size) * exactly(y);
  const Expr is_usual = (size > 0) & is_finite(size) & (abs(exponent.high) < f64(800));
  const Expr extreme = select((size > f64(1)) ^ (y < 0), f64(HUGE_VAL), f64(0));
  const Expr magnitude = select(equal(size, 1), f64(1), select(is_usual, precise_exp(exponent), extreme));
  const Expr has_none = is_nan(x) | is_nan(y) | ((x < 0) & is_finite(x) & ~is_whole(y));
  return select(equal(y, 0) | equal(x, 1), f64(1),
                select(has_none, f64(NAN), select(is_odd, with_sign_of(magnitude, x), magnitude)));
}

/// For floats, whose exponents are at most 277 apart. A quotient of 28 bits times one of them is exact in a double.
Expr remainder_of_floats(Expr x, Expr y) {
  Expr rest = abs(x);
  for (int step = 9; step >= 0; --step) {
    const Expr divisor = abs(y) * f64(std::ldexp(1, 28 * step));
    rest = fma(-apply(Op::floor, rest / divisor), divisor, rest);
  }
  return select(abs(x) < abs(y), x, with_sign_of(rest, x));
}

using Form = Expr (*)(Expr, Expr);

template <Expr (*function)(Expr)>
Expr unary(Expr x, Expr /*none*/) {
  return function(x);
}

Form form_for(std::string_view function, DType type) {
  static const std::map<std::string_view, Form> forms{
      {"sin", [](Expr x, Expr) { return sine(x, 0); }},
      {"cos", [](Expr x, Expr) { return sine(x, 1); }},
      {"tan", [](Expr x, Expr) { return sine(x, 0) / sine(x, 1); }},
      {"asin", [](Expr x, Expr) { return arc_tangent(x / sqrt((f64(1) - x) * (f64(1) + x))); }},
      {"acos", [](Expr x, Expr) { return f64(2) * arc_tangent(sqrt((f64(1) - x) / (f64(1) + x))); }},
      {"atan", unary<arc_tangent>},
      {"sinh", unary<hyperbolic_sine>},
      {"cosh", [](Expr x, Expr) { return mean_of_exponentials(x, 1); }},
      {"asinh", unary<area_sine>},
      {"acosh", unary<area_cosine>},
      {"atanh", unary<area_tangent>},
      {"log1p", unary<log_of_one_plus>},
      {"log2", unary<binary_log>},
      {"erf", unary<error_function>},
      {"pow", power},
      {"fmod", remainder_of_floats}};
  const auto found = forms.find(function);
  return found == forms.end() || (found->second == remainder_of_floats && type != float32) ? nullptr : found->second;
}

}  // namespace

bool has_own_form(Expr call) { return form_for(call->function(), call->type) != nullptr; }

Expr own_form_of(std::string_view function, Expr x, Expr y) {
  return cast(x->type, form_for(function, x->type)(cast(float64, x), y ? cast(float64, y) : y));
}

}  // namespace clew::native
