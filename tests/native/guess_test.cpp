// What code may guess, where it checks that, and what follows from a miss.
#include <gmock/gmock.h>

#include <sstream>

#include "engine/passes.h"
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// The names of the guesses. Fails the test if anything but scalar arithmetic comes before one in the loops.
std::vector<std::string> guesses_of(std::string_view graph, const std::vector<Datum>& call = {}) {
  const std::string passes = engine::explain_passes(model_of(graph), {}, call);
  const size_t first = passes.find("== apply the schedule");
  std::istringstream lines(passes.substr(first, passes.find("\n== ", first) - first));
  std::vector<std::string> names;
  bool has_worked = false;
  for (std::string line; std::getline(lines, line);) {
    for (const char* work : {"kernel", "external ", "check ", "while ", "if "})
      has_worked |= line.find(work) < line.find("#");
    if (line.find("guess ") == std::string::npos) continue;
    EXPECT_FALSE(has_worked) << line;
    names.push_back(line.substr(line.find("# ") + 2));
  }
  EXPECT_TRUE(has_worked);
  return names;
}

TEST(Guesses, OneThatFailsLeavesTheOthersInForce) {
  const char* graph =
      "(float[k] a, float[l] b, float[m] c, float[n] d) => (float[p] x, float[q] y) { x = Add(a, b)  y = Mul(c, d) }";
  const char *add = "Add: no broadcast along axis 0", *mul = "Mul: no broadcast along axis 0";
  EXPECT_THAT(guesses_of(graph), ElementsAre(add, mul));
  const std::vector<Datum> call{ramp({3}), ramp({1}), ramp({2}), ramp({2})};
  EXPECT_THAT(guesses_of(graph, call), testing::AllOf(testing::Contains(mul), testing::Not(testing::Contains(add))));
  EXPECT_TRUE(Native(graph).agrees_with_ort(call));
}

TEST(Guesses, AreCheckedBeforeAnyKernelOrFallback) {
  const char* graph = R"((float[n,8] x, float[m,8] z, string[2] s, int64 trips) => (float[a,8] y, string[2] t)
    <int64[1] one = {1}, int64[1] end = {100}, int64[1] rows = {0}> {
    t = StringConcat(s, s)
    p = Softmax(x)
    rest = Slice(z, one, end, rows)
    y = Loop<body = b (int64 i, bool go, float[a,8] before) => (bool on, float[a,8] after) {
      on = Identity(go)  sum = Add(p, rest)  after = Softmax(sum) }>(trips, "", p) })";
  EXPECT_THAT(guesses_of(graph), ElementsAre("Add: no broadcast along axis 0"));
}

TEST(Guesses, AreNotMadeAboutSizesThatTakeWorkToFind) {
  const char* graph =
      "(float[n] x, float[m] z) => (float[a] y) <float zero = {0}> { keep = Greater(x, zero)"
      "  kept = Compress(x, keep)  y = Add(kept, z) }";
  EXPECT_THAT(guesses_of(graph), IsEmpty());
  const Native model(graph);
  for (const double first : {1, -1}) EXPECT_TRUE(model.agrees_with_ort({ramp({3}, first), ramp({3})}));
  EXPECT_TRUE(model.was_compiled_once());
}

TEST(Guesses, AreNotNeededForSizesThatGrowTogether) {
  const auto graph = [](std::string_view more) {
    return fmt::format(
        R"((float[n] a, int64 trips) => (float[p] x, float[q] y, float s) <float[1] one = {{1}}, float z = {{0}}> {{
      longer = Concat<axis = 0>(a, one)
      x, y, s = Loop<body = b (int64 i, bool go, float[?] u, float[?] v, float t)
          => (bool on, float[?] u2, float[?] v2, float t2) {{
        on = Identity(go)  u2 = Concat<axis = 0>(u, one)  v2 = Concat<axis = 0>(v, {})
        m = Mul(u2, v)  r = ReduceSum<keepdims = 0>(m)  t2 = Add(t, r) }}>(trips, "", a, longer, z) }})",
        more);
  };
  EXPECT_THAT(engine::explain_passes(model_of(graph("one")), {}, {}), testing::Not(testing::HasSubstr("broadcast")));
  EXPECT_TRUE(Native(graph("one")).agrees_with_ort({ramp({3}), number(20)}));
  const Native apart(graph("one, one"));
  EXPECT_TRUE(apart.agrees_with_ort({ramp({3}), number(1)}));
  EXPECT_ERROR(apart({ramp({3}), number(2)}), "the shapes [5] and [6] do not broadcast");
}

TEST(Guesses, ReadNoInputOutOfRange) {
  const Native model("(float[n] x, int64[k] axis) => (float[n] y) { y = CumSum(x, axis) }");
  EXPECT_EQ(text(model.first({ramp({3}), integers({1}, {0})})), text(floats({3}, {0, 1, 3})));
  EXPECT_ERROR(model({ramp({3}), integers({0}, {})}), "the axis");
}

TEST(Guesses, AnExponentIsABranch) {
  const char* graph = "(float[3] x, float e) => (float[3] y) { y = Pow(x, e) }";
  EXPECT_THAT(guesses_of(graph, {ramp({3}), floats({}, {2})}), IsEmpty());
  const Native model(graph);
  for (const double e : {2., 0.5, 0., 1., 3., 4., 5.})
    EXPECT_TRUE(model.agrees_with_ort({ramp({3}, 1), floats({}, {e})})) << e;
  EXPECT_TRUE(model.was_compiled_once());
}

TEST(Guesses, PaddingInAMaskCompilesNothing) {
  const Native model(R"(
    (float[2,1,16] q, float[2,1,8] k, float[2,1,n,8] past, int32[2,t] mask, int32 total)
      => (float[2,1,16] y, float[2,1,m,8] keys, float[2,1,m,8] values) <int64[1] along = {1}, int32 one = {1}> {
    lengths = ReduceSum<keepdims = 0>(mask, along)
    last = Sub(lengths, one)
    y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, scale = 0.01>(
      q, k, k, past, past, last, total) })");
  for (const int64_t bit : {1, 0}) {
    const Array mask = integers({2, 4}, {1, 1, 1, 1, 1, 1, bit, bit}, DType::int32);
    EXPECT_TRUE(model.agrees_with_ort(
        {ramp({2, 1, 16}), ramp({2, 1, 8}), ramp({2, 1, 3, 8}), mask, integers({}, {4}, DType::int32)}));
  }
  EXPECT_TRUE(model.was_compiled_once());
}

}  // namespace
}  // namespace clew::test
