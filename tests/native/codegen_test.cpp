// Machine code for long programs, and for stores and searches that span a vector.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

/// Enough kernels for several functions, from `in` to `out`. The first value and a small one are read all along.
std::string long_chain() {
  std::string text = "axes = Constant<value_ints = [0, 1]>()  small = ReduceMax(in, axes)  v0 = Sin(in)";
  constexpr int layers = 250;
  for (int i = 0; i < layers; ++i) {
    text += fmt::format(" m{0} = Softmax<axis = {1}>(v{0})  s{0} = Sum(m{0}, v0, small)", i, i % 2);
    text +=
        fmt::format(" v{} = {}(s{}{})", i + 1, i == layers / 2 ? "Gather" : "Neg", i, i == layers / 2 ? ", rows" : "");
  }
  return text + fmt::format(" out = Identity(v{})", layers);
}

TEST(Codegen, ALongProgramKeepsItsValuesAndReportsItsFailures) {
  const Native chain("(float[n,40] in, int64[n] rows) => (float[n,40] out) {" + long_chain() + "}");
  EXPECT_TRUE(chain.agrees_with_ort({ramp({3, 40}, -119), integers({3}, {2, 0, 1})}));
  EXPECT_ERROR(chain({ramp({3, 40}), integers({3}, {2, 3, 1})}), "index 3 is out of range");
}

TEST(Codegen, ALongLoopBodyKeepsItsState) {
  const Native loop(
      "(float[3,40] x, int64[3] rows, int64 trips) => (float[3,40] y) { y = Loop<body = step (int64 i, "
      "bool c, float[3,40] in) => (bool go, float[3,40] out) { go = Identity(c) " +
      long_chain() + "}>(trips, , x) }");
  EXPECT_TRUE(loop.agrees_with_ort({ramp({3, 40}, -119), integers({3}, {2, 0, 1}), number(3)}));
}

TEST(Codegen, RemaindersOfSingleNumbersAreRightOnEveryTurn) {
  const Native mod(
      "(int64 a, int64 b) => (int64 y, int8 z) { y = Mod(a, b)  c = Cast<to = 3>(a)  d = Cast<to = 3>(b)  z = Mod(c, "
      "d) }");
  for (const int64_t a : {-128, -100, -1, 0, 99, 100, 127, 199, 200, 4321}) {
    for (const int64_t b : {-100, 1, 100}) EXPECT_TRUE(mod.agrees_with_ort({number(a), number(b)})) << a << " % " << b;
  }
}

TEST(Codegen, InterleavedRowsAreRightAtEveryLength) {
  for (const int rows : {2, 3, 4, 5}) {
    const Native weave(
        fmt::format("(float[{0},n] x) => (float[n,{0}] y, bool[n,{0}] z) {{"
                    "y = Transpose(x)  limit = Constant<value_float = 20.0>()  z = Less(y, limit) }}",
                    rows));
    for (const int64_t length : {0, 1, 15, 16, 17, 70}) EXPECT_TRUE(weave.agrees_with_ort({ramp({rows, length})}));
  }
}

TEST(Codegen, ANarrowedTailOfOneLaneWritesNothingElse) {
  const Native rows(
      R"((int32[17] x, int16[1] z) => (int16[18] y) { s = Cast<to = 5>(x)  y = Concat<axis = 0>(s, z) })");
  EXPECT_TRUE(rows.agrees_with_ort(
      {integers({17}, std::vector<int64_t>(17, 3), DType::int32), integers({1}, {7}, DType::int16)}));
  const Native last("(float[17] x) => (bfloat16[17] y) { y = Cast<to = 16>(x) }");
  EXPECT_EQ(last.first({ramp({17})}).real_at(16), 16);
}

TEST(Codegen, TopKFindsItsElementsInEveryLane) {
  const Native best(
      "(float[n] x) => (float[3] y, int64[3] at) { k = Constant<value_ints = [3]>()  y, at = TopK(x, k) }");
  for (int64_t place = 0; place < 52; ++place) {
    std::vector<double> values(53);
    values[place] = 1;
    values[place + 1] = 2;
    EXPECT_TRUE(best.agrees_with_ort({floats({53}, values)})) << place;
  }
}

}  // namespace
}  // namespace clew::test
