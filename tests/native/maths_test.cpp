// A sample of what benchmarks/maths_accuracy.cpp measures in full.
#include <gtest/gtest.h>

#include <cfloat>

#include "support/ulps.h"

namespace clew::test {
namespace {

TEST(Maths, ErrorsStayWithinTheirBounds) {
  std::vector<float> special{0,   FLT_TRUE_MIN, FLT_MIN, 0.5F, 1,     2,     3,       88.72F,   88.73F, 103.9F,
                             355, 999999.94F,   1e6F,    1e7F, 1e22F, 4e37F, FLT_MAX, INFINITY, NAN};
  for (size_t i = special.size(); i-- > 0;) special.push_back(-special[i]);
  std::vector<float> x, y;
  for (const float first : special) {
    x.insert(x.end(), special.size(), first);
    y.insert(y.end(), special.begin(), special.end());
  }
  for (const MathsFunction& function : kMathsFunctions) {
    const UlpMeter meter(function);
    for (const WorstCase worst : {meter.measure(x, y), meter.sweep(0, 21'473, 200'000)})
      EXPECT_LE(worst.ulps, function.most_ulps) << function.op << " at " << worst.x << ", " << worst.y;
  }
}

}  // namespace
}  // namespace clew::test
