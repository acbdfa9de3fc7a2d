// The error of the native float functions, in units in the last place, against the C library's double ones.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "support/native.h"

namespace clew::test {

struct MathsFunction {
  const char* op;
  double (*exact)(double x, double y);
  /// What the documentation promises.
  double most_ulps;
};

inline constexpr std::array kMathsFunctions{
    MathsFunction{"Exp", [](double x, double /*y*/) { return std::exp(x); }, 1.5},
    MathsFunction{"Log", [](double x, double /*y*/) { return std::log(x); }, 1.5},
    MathsFunction{"Sin", [](double x, double /*y*/) { return std::sin(x); }, 3},
    MathsFunction{"Cos", [](double x, double /*y*/) { return std::cos(x); }, 3},
    MathsFunction{"Tanh", [](double x, double /*y*/) { return std::tanh(x); }, 7},
    MathsFunction{"Erf", [](double x, double /*y*/) { return std::erf(x); }, 7},
    MathsFunction{"Pow", [](double x, double y) { return std::pow(x, y); }, 0.6},
};

/// Infinite for a NaN that is wrongly there or missing, and for the wrong sign.
inline double ulps_between(float got, double exact) {
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) == std::isnan(exact) ? 0 : HUGE_VAL;
  if (std::signbit(got) != std::signbit(exact)) return HUGE_VAL;
  // Infinity counts as the next number after the largest.
  const double a = std::min<double>(std::abs(got), 0x1p128), b = std::min(std::abs(exact), 0x1p128);
  const auto binade = std::bit_cast<double>(std::bit_cast<uint64_t>(std::clamp(b, 0x1p-126, 0x1p127)) >> 52 << 52);
  return std::abs(a - b) / binade * 0x1p23;
}

struct WorstCase {
  double ulps = 0;
  float x = 0, y = 0;

  auto operator<=>(const WorstCase&) const = default;
};

class UlpMeter {
 public:
  explicit UlpMeter(const MathsFunction& function)
      : function_(function),
        code_(fmt::format("(float[n] x, float[n] y) => (float[n] z) {{ z = {}(x{}) }}", function.op,
                          function.op == std::string_view("Pow") ? ", y" : ""),
              21, {.threads = 1, .fallback = false}) {}

  WorstCase measure(const std::vector<float>& x, const std::vector<float>& y) const {
    const std::array shape{std::ssize(x)};
    const Array z =
        code_.first({Array::borrow(DType::float32, shape, x.data()), Array::borrow(DType::float32, shape, y.data())});
    WorstCase worst;
    for (size_t i = 0; i < x.size(); ++i) {
      const double ulps = ulps_between(z.as<float>()[i], function_.exact(x[i], y[i]));
      if (ulps > worst.ulps) worst = {ulps, x[i], y[i]};
    }
    return worst;
  }

  /// Over `count` bit patterns, `step` apart. Each exponent is chosen so that the powers cover the range of float.
  WorstCase sweep(uint32_t first, uint32_t step, uint32_t count) const {
    std::vector<float> x(count), y(count);
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t bits = first + i * step;
      x[i] = std::bit_cast<float>(bits);
      const float log2 = static_cast<float>(static_cast<int32_t>(bits & 0x7fffffff) - 0x3f800000) * 0x1p-23F;
      y[i] = static_cast<float>(static_cast<int32_t>(bits * 2654435761U)) * 0x1p-24F / log2;
      if (x[i] < 0 && bits % 2 == 0) y[i] = std::rint(y[i]);
    }
    return measure(x, y);
  }

 private:
  MathsFunction function_;
  Native code_;
};

}  // namespace clew::test
