// The functions that a GPU has in place of the C library's, against that library's for long doubles.
#include "both_sides.h"

namespace clew::test {
namespace {

using GpuMaths = GpuTest;
using Exact = long double (*)(long double, long double);

struct Function {
  const char* node;
  Exact exact;
  /// What the documentation promises, for floats and for doubles.
  double float_ulps, double_ulps;
};

template <long double (*function)(long double)>
long double unary(long double x, long double /*y*/) {
  return function(x);
}

constexpr std::array kFunctions{Function{"Sin(x)", unary<sinl>, 3, 3},     Function{"Cos(x)", unary<cosl>, 3, 3},
                                Function{"Tan(x)", unary<tanl>, 1, 6},     Function{"Asin(x)", unary<asinl>, 1, 6},
                                Function{"Acos(x)", unary<acosl>, 1, 6},   Function{"Atan(x)", unary<atanl>, 1, 6},
                                Function{"Sinh(x)", unary<sinhl>, 1, 6},   Function{"Cosh(x)", unary<coshl>, 1, 6},
                                Function{"Asinh(x)", unary<asinhl>, 1, 6}, Function{"Acosh(x)", unary<acoshl>, 1, 6},
                                Function{"Atanh(x)", unary<atanhl>, 1, 6}, Function{"Erf(x)", unary<erfl>, 7, 6},
                                Function{"Pow(x, y)", powl, 0.6, 1}};

template <class Real>
double ulps_between(Real got, long double exact) {
  if (std::isnan(got) || std::isnan(exact)) return std::isnan(got) == std::isnan(exact) ? 0 : HUGE_VAL;
  if (std::signbit(got) != std::signbit(exact)) return HUGE_VAL;
  const auto rounded = std::abs(static_cast<Real>(exact));
  if (std::isinf(rounded) || std::isinf(got)) return std::abs(got) == rounded ? 0 : HUGE_VAL;
  return static_cast<double>(std::abs(got - exact) / (std::nextafter(rounded, Real{INFINITY}) - rounded));
}

/// Every pair of some special values, then all sizes, and then modest ones.
template <class Real>
std::pair<std::vector<Real>, std::vector<Real>> arguments() {
  using Limits = std::numeric_limits<Real>;
  std::vector<Real> special{
      0, 0.5, 1, 2, 3, 10, Limits::denorm_min(), Limits::max() / 2, Limits::infinity(), Limits::quiet_NaN()},
      x, y;
  for (const Real value : std::vector(special)) special.push_back(-value);
  for (const Real a : special) {
    for (const Real b : special) x.push_back(a), y.push_back(b);
  }
  std::mt19937_64 bits(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  const auto uniform = [&] { return static_cast<Real>(static_cast<double>(static_cast<int64_t>(bits())) * 0x1p-63); };
  for (int i = 0; i < 60000; ++i) {
    x.push_back(std::ldexp(uniform(), static_cast<int>(i % 2 == 0 ? uniform() * Limits::max_exponent : uniform() * 6)));
    y.push_back(uniform() * Limits::max_exponent / std::log2(std::abs(x.back())));
    if (i % 3 == 0) y.back() = std::rint(y.back());
  }
  return {x, y};
}

template <class Real>
std::vector<Real> results(const char* node, const std::vector<Real>& x, const std::vector<Real>& y) {
  const DType type = sizeof(Real) == 4 ? DType::float32 : DType::float64;
  const Native code(fmt::format("({0}[n] x, {0}[n] y) => ({0}[n] z) {{ z = {1} }}", name_of(type), node), 21,
                    {.device = test_device()});
  const std::array shape{std::ssize(x)};
  const Array z = code.first({Array::borrow(type, shape, x.data()), Array::borrow(type, shape, y.data())});
  EXPECT_THAT(code.explain(), ::testing::HasSubstr("\n0 steps on the CPU")) << node;
  return {z.as<Real>().begin(), z.as<Real>().end()};
}

template <class Real>
void expect_within(const char* node, Exact exact, double most_ulps) {
  const auto [x, y] = arguments<Real>();
  const std::vector<Real> z = results(node, x, y);
  std::tuple<double, Real, Real, Real> worst;
  for (size_t i = 0; i < x.size(); ++i)
    worst = std::max(worst, {ulps_between(z[i], exact(x[i], y[i])), x[i], y[i], z[i]});
  EXPECT_LE(std::get<0>(worst), most_ulps)
      << node << " of " << sizeof(Real) << " bytes: " << ::testing::PrintToString(worst);
}

TEST_F(GpuMaths, EachFunctionIsAsAccurateAsPromised) {
  for (const auto& [node, exact, float_ulps, double_ulps] : kFunctions)
    expect_within<float>(node, exact, float_ulps), expect_within<double>(node, exact, double_ulps);
  expect_within<float>("Mod<fmod = 1>(x, y)", fmodl, 0);
}

TEST_F(GpuMaths, APowerThatADoubleCanHoldIsExact) {
  std::vector<double> x, y, expected;
  for (int base = -40; base <= 40; ++base) {
    double power = 1;
    for (int exponent = 0; exponent < 60 && std::abs(power) < 0x1p53; ++exponent)
      x.push_back(base), y.push_back(exponent), expected.push_back(power), power *= base;
  }
  EXPECT_EQ(results("Pow(x, y)", x, y), expected);
}

}  // namespace
}  // namespace clew::test
