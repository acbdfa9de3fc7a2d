// The random operators, by their distributions. Every node that is measured has a seed, so no test fails by chance.
#include <functional>
#include <numbers>
#include <set>

#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

constexpr int64_t kCount = 40'000;
/// Kolmogorov's bound at a level of 0.001, and four deviations of a share.
constexpr double kTolerance = 0.01;

std::vector<double> values_of(const Array& array) {
  std::vector<double> values(array.size());
  for (int64_t i = 0; i < array.size(); ++i) values[i] = array.real_at(i);
  return values;
}

double distance_from(const Array& draws, const std::function<double(double)>& cumulative) {
  std::vector<double> values = values_of(draws);
  std::ranges::sort(values);
  double distance = 0, below = 0;
  for (const double value : values) distance = std::max(distance, std::abs(cumulative(value) - ++below / kCount));
  return distance;
}

double share_of(const Array& draws, double value) {
  return static_cast<double>(std::ranges::count(values_of(draws), value)) / static_cast<double>(draws.size());
}

TEST(Random, RealsHaveTheirDistributions) {
  for (const std::string_view type : {"float", "double"}) {
    const Native model(fmt::format(R"(({0}[n] x) => ({0}[n] u, {0}[n] g) {{
      u = RandomUniformLike<low = -1.0, high = 3.0, seed = 1.0>(x)
      g = RandomNormalLike<mean = 5.0, scale = 2.0, seed = 1.0>(x) }})",
                                   type));
    const auto draws = model({Array::allocate(*dtype_named(type), std::vector{kCount})});
    EXPECT_LT(distance_from(draws[0].array(), [](double x) { return (x + 1) / 4; }), kTolerance);
    EXPECT_LT(
        distance_from(draws[1].array(), [](double x) { return std::erfc((5 - x) / 2 / std::numbers::sqrt2) / 2; }),
        kTolerance);
  }
}

TEST(Random, ChoicesHaveTheirProbabilities) {
  const Native coin("(float[n] p) => (bool[n] y) { y = Bernoulli<dtype = 9, seed = 2.0>(p) }");
  for (const double p : {0.0, 0.3, 1.0})
    EXPECT_NEAR(share_of(coin.first({floats({kCount}, std::vector(kCount, p))}), 1), p, p == 0.3 ? kTolerance : 0);
  const Native die("(float[1, 4] x) => (int32[1, 40000] y) { y = Multinomial<sample_size = 40000, seed = 3.0>(x) }");
  const Array throws = die.first({floats({1, 4}, {-HUGE_VAL, std::log(1), std::log(3), std::log(6)})});
  EXPECT_EQ(share_of(throws, 0), 0);
  EXPECT_NEAR(share_of(throws, 1), 0.1, kTolerance);
  EXPECT_NEAR(share_of(throws, 2), 0.3, kTolerance);
}

TEST(Random, DropoutDropsItsRatioAndOnlyInTraining) {
  const Native model(
      "(float[n] x, float r, bool t) => (float[n] y, bool[n] kept) { y, kept = Dropout<seed = 4>(x, r, t) }");
  const Array x = ramp({kCount}, 1);
  const auto results = model({x, floats({}, {0.75}), flag(true)});
  EXPECT_NEAR(share_of(results[1].array(), 0), 0.75, kTolerance);
  for (int64_t i = 0; i < kCount; ++i)
    ASSERT_EQ(results[0].array().real_at(i), 4 * x.real_at(i) * results[1].array().real_at(i));
  EXPECT_EQ(model.first({x, floats({}, {0.75}), flag(false)}), x);
  EXPECT_ERROR(model({x, floats({}, {1}), flag(true)}), "the ratio must be at least 0 and less than 1");
}

TEST(Random, DrawsAreFreshAndASeedRepeatsThem) {
  const auto draws = [](std::string_view seed, int threads) {
    const Native model(fmt::format(R"(() => (double[3, 20000] all) <int64 n = {{3}}, bool yes = {{1}}> {{
      all = Loop<body = b (int64 i, bool c) => (bool c, double[20000] row) {{
        row = RandomUniform<dtype = 11, shape = [20000]{}>() }}>(n, yes) }})",
                                   seed),
                       21, {.threads = threads, .fallback = false});
    std::vector<double> values = values_of(model.first({}));
    std::ranges::copy(values_of(model.first({})), std::back_inserter(values));
    return values;
  };
  const std::vector<double> seeded = draws(", seed = 5.0", 1);
  EXPECT_EQ(std::set(seeded.begin(), seeded.end()).size(), seeded.size());
  EXPECT_TRUE(seeded == draws(", seed = 5.0", 2));
  EXPECT_FALSE(seeded == draws(", seed = 6.0", 1));
  EXPECT_FALSE(draws("", 1) == draws("", 1));
}

}  // namespace
}  // namespace clew::test
