// What code may guess, where it checks that, and what follows from a miss.
#include <gmock/gmock.h>

#include <sstream>

#include "clew/stream.h"
#include "engine/passes.h"
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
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
      has_worked |= line.find(work) < line.find('#');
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

TEST(Guesses, AStreamAppendsToItsCacheWhileItsMaskIsFull) {
  for (const auto& [declared, batch] : {std::pair{"1", 1}, {"2", 2}, {"b", 5}}) {
    SCOPED_TRACE(declared);
    const Model model = Model::parse(fmt::format(R"(<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
      g (float[{0},s,16] q, float[{0},s,8] k, int64[{0},t] mask, float[{0},1,n,8] past_k, float[{0},1,n,8] past_v)
        => (float[{0},s,16] y, float[{0},1,t,8] keys, float[{0},1,t,8] values) <int64[1] ones = {{1}}, int64 one = {{1}}> {{
      sums = ReduceSum(mask, ones)  less = Sub(sums, ones)  lasts = Cast<to = 6>(less)
      shape = Shape(mask)  width = Gather(shape, one)  total = Cast<to = 6>(width)
      v = Cos(k)
      y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, scale = 0.0001>(
        q, k, v, past_k, past_v, lasts, total) }})",
                                                 declared));
    const auto start = [&](const CompileOptions& options) {
      const auto empty = Tensor<float>::zeros({batch, 1, 0, 8});
      return Stream(model, {{"keys", "past_k", empty}, {"values", "past_v", empty}}, options);
    };
    Stream native = start({.fallback = false}), on_ort = start({.backend = Backend::ort});
    int64_t total = 0;
    const auto step = [&](int64_t length, int64_t padding) {
      total += length;
      auto mask = Tensor<int64_t>::full({batch, total}, 1);
      std::ranges::fill(mask.mutable_values().last(padding), 0);
      const Tensor<float> q(ramp({batch, length, 16})), k(ramp({batch, length, 8}, static_cast<double>(total)));
      const Tensor<float> actual = native(q, k, mask), expected = on_ort(q, k, mask);
      EXPECT_THAT(actual.to_vector(), testing::Pointwise(testing::FloatNear(1e-4F), expected.to_vector())) << total;
    };
    for (const int64_t length : {6, 1, 1, 1}) step(length, 0);
    EXPECT_THAT(native.explain(), HasSubstr("grows in place"));
    EXPECT_THAT(native.explain(), testing::Not(HasSubstr("written whole")));
    for (const int64_t padding : {2, 2, 0}) step(1, padding);
    EXPECT_THAT(native.explain(), HasSubstr("written whole"));
    if (batch != 5) continue;
    const Tensor<float> q(ramp({batch, 1, 16})), k(ramp({batch, 1, 8}));
    EXPECT_ERROR(start({})(q, k, Tensor<int64_t>::full({3, 1}, 1)), "seqlens_k has 3 entries for a batch of 5");
  }
}

TEST(Guesses, AreNotNeededToAppendToACacheThatALoopMeasures) {
  for (const char* batch : {"2", "b"}) {
    const std::string graph = fmt::format(R"(
      (float[{0},1,16] q, float[{0},1,8] k, float[{0},1,n,8] past, int64 trips)
        => (float[{0},1,16] y, float[{0},1,m,8] keys, float[{0},1,m,8] values) <int64 one = {{1}}, int64 two = {{2}}, int32 unit = {{1}}> {{
      y, keys, values = Loop<body = b (int64 i, bool go, float[?,1,16] x, float[?,1,?,8] past_k, float[?,1,?,8] past_v)
          => (bool on, float[?,1,16] next, float[?,1,?,8] all_k, float[?,1,?,8] all_v) {{
        on = Identity(go)  trip = Cast<to = 1>(i)  v = Add(k, trip)
        shape = Shape(past_k)  held = Gather(shape, two)  length = Add(held, one)  total = Cast<to = 6>(length)
        last = Sub(total, unit)  rows = Shape<end = 1>(x)  lasts = Expand(last, rows)
        next, all_k, all_v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, scale = 0.0001>(
          x, k, v, past_k, past_v, lasts, total) }}>(trips, "", q, past, past) }})",
                                          batch);
    const Native model(graph);
    for (const int64_t trips : {1, 20})
      EXPECT_TRUE(model.agrees_with_ort({ramp({2, 1, 16}), ramp({2, 1, 8}), ramp({2, 1, 3, 8}), number(trips)}));
    EXPECT_TRUE(model.was_compiled_once());
    // Each piece of state that is not updated in place is advanced at the end of a trip: here, only `x`.
    const std::string passes = engine::explain_passes(model_of(graph), {}, {});
    const size_t first = passes.find("== update in place");
    const std::string updated = passes.substr(first, passes.find("\n== ", first) - first);
    EXPECT_NE(updated.find("advance "), std::string::npos) << updated;
    EXPECT_EQ(updated.find("advance "), updated.rfind("advance ")) << updated;
  }
}

TEST(Guesses, AreCheckedEvenIfTheirLoopEndedInAnError) {
  const Native model(R"((bool c, float[2,2] x, int64[1] axes) => (float[2,2] y) <int64 trips = {2}> {
    y = If(c) <then_branch = t() => (float[2,2] a) {
      a = Loop(trips, "", x) <body = b(int64 i, bool go, float[2,2] s) => (bool again, float[2,2] next) {
        again = Identity(go)
        r = ReduceSum(s, axes)
        next = Add(s, r) }> }, else_branch = e() => (float[2,2] same) { same = Identity(x) }> })");
  EXPECT_EQ(model.first({flag(false), ramp({2, 2}), integers({1}, {5})}), ramp({2, 2}));
  EXPECT_EQ(model.first({flag(true), ramp({2, 2}), integers({1}, {0})}), floats({2, 2}, {8, 17, 10, 19}));
}

}  // namespace
}  // namespace clew::test
