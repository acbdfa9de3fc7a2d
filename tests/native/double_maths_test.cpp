// The error of the native functions of double, against the C library's functions of long double.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <random>

#include "support/native.h"

namespace clew::test {
namespace {

/// Any bits, moderate numbers, multiples of π/2 and special values.
std::vector<double> arguments() {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::vector<double> x{0.0,       -0.0,   1,      -1,     HUGE_VAL, -HUGE_VAL, NAN,
                        0x1p-1074, 709.78, 709.79, -745.1, -745.2,   1e6,       2e6};
  for (int i = 0; i < 100'000; ++i) {
    const double unit = std::uniform_real_distribution<double>(-1, 1)(random);
    x.insert(x.end(), {std::bit_cast<double>(random()), unit, 1 + unit / 2, 4 * unit, 25 * unit, 750 * unit, 1e6 * unit,
                       std::round(6e5 * unit) * (std::numbers::pi / 2)});
  }
  return x;
}

double ulps_between(double got, long double exact) {
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) == std::isnan(exact) ? 0 : HUGE_VAL;
  if (std::signbit(got) != std::signbit(exact)) return HUGE_VAL;
  if (got == static_cast<double>(exact) && std::isinf(got)) return 0;
  return static_cast<double>(std::ldexp(std::abs(got - exact), 52 - std::max(std::ilogb(exact), -1022)));
}

TEST(DoubleMaths, IsWithinTheDocumentedError) {
  struct Function {
    const char* op;
    long double (*exact)(long double);
    double most_ulps;
  };
  const std::vector<double> x = arguments();
  for (const auto& [op, exact, most_ulps] :
       {Function{"Exp", expl, 1}, {"Log", logl, 1}, {"Sin", sinl, 1}, {"Cos", cosl, 1}, {"Tanh", tanhl, 2}}) {
    const Native code(fmt::format("(double[n] x) => (double[n] y) {{ y = {}(x) }}", op));
    const Array y = code.first({Array::from_reals(DType::float64, std::array{std::ssize(x)}, x)});
    std::pair<double, double> worst;
    for (size_t i = 0; i < x.size(); ++i) worst = std::max(worst, {ulps_between(y.as<double>()[i], exact(x[i])), x[i]});
    EXPECT_LE(worst.first, most_ulps) << op << " at " << worst.second;
    RecordProperty(op, fmt::format("{:.2f}", worst.first));
  }
}

}  // namespace
}  // namespace clew::test
