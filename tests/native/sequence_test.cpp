// Sequences and optionals, and loops whose state changes its rank.
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

const Type kFloats = Type::tensor(DType::float32);

/// Items of 0, 1, 2 … rows.
Datum ragged(int length) {
  std::vector<Datum> items;
  items.reserve(length);
  for (int i = 0; i < length; ++i) items.emplace_back(ramp({i % 5, 3}, 100 * i));
  return Datum::sequence(kFloats, items);
}

TEST(Sequences, EditsWorkAtAnyLengthAndPosition) {
  const Native model(
      R"((seq(float[r, 3]) s, float[k, 3] x, int64 i, int64 j) => (seq(float[r, 3]) fewer, float[r, 3] at,
                         float[r, 3] all, int64 length) {
    more = SequenceInsert(s, x, i)
    fewer = SequenceErase(more, j)
    at = SequenceAt(fewer, j)
    all = ConcatFromSequence<axis = 0>(fewer)
    length = SequenceLength(more) })");
  for (const int length : {2, 3, 70}) {
    for (const int i : {-length, -1, 0, 1, length}) {
      for (const int j : {-length, -1, 0, length - 1})
        ASSERT_TRUE(model.agrees_with_ort({ragged(length), ramp({2, 3}, -9), number(i), number(j)})) << i << " " << j;
    }
  }
  EXPECT_TRUE(model.was_compiled_once());
  EXPECT_ERROR(model({ragged(2), ramp({1, 3}), number(3), number(0)}),
               "position 3 is out of range for a sequence of 2");
  EXPECT_ERROR(model({ragged(2), ramp({1, 3}), number(0), number(-4)}),
               "position -4 is out of range for a sequence of 3");
  const Datum wide = Datum::sequence(kFloats, {ramp({1, 4}), ramp({1, 4})});
  EXPECT_ERROR(model({wide, ramp({1, 3}), number(2), number(0)}), "may differ only along axis 0");
}

TEST(Sequences, SplittingAndMappingNeedNoLength) {
  const Native model(R"((float[2, n] x, int64 size, int64[k] sizes) => (seq(float[2, m]) even, seq(float[2, m]) listed,
                         seq(float[2]) columns, float[2, n] again) {
    even = SplitToSequence<axis = 1>(x, size)
    parts = SplitToSequence<axis = 1>(x, sizes)
    listed = SequenceMap<body = f (float[2, m] p, int64 k) => (float[2, m] q) { q = Neg(p) }>(parts, size)
    columns = SplitToSequence<axis = 1, keepdims = 0>(x)
    again = ConcatFromSequence<axis = 1, new_axis = 1>(columns) })");
  EXPECT_TRUE(model.agrees_with_ort({ramp({2, 7}), number(3), integers({3}, {1, 2, 4})}));
  EXPECT_TRUE(model.agrees_with_ort({ramp({2, 200}), number(1000), integers({1}, {200})}));
  EXPECT_TRUE(model.was_compiled_once());
  EXPECT_ERROR(model({ramp({2, 7}), number(0), integers({1}, {7})}), "split must be positive, but is 0");
  EXPECT_ERROR(model({ramp({2, 7}), number(1), integers({2}, {5, 3})}),
               "a part of 3 at 5 does not fit an axis of size 7");
  EXPECT_ERROR(model({ramp({2, 7}), number(1), integers({2}, {5, 1})}),
               "the parts add up to 6, but the axis has size 7");
}

TEST(Sequences, LoopsAndBranchesCarryThem) {
  const Native model(
      R"((int64 n, float[3] x) => (seq(float[3]) last) <int64 three = {3}, int64 zero = {0}, bool yes = {1}> {
    empty = SequenceEmpty()
    last = Loop<body = b (int64 i, bool c, seq(float[3]) s) => (bool c, seq(float[3]) t) {
      real = Cast<to = 1>(i)
      item = Add(x, real)
      more = SequenceInsert(s, item)
      rest = Mod(i, three)
      drops = Equal(rest, zero)
      t = If<then_branch = a () => (seq(float[3]) u) { u = SequenceErase(more, zero) },
             else_branch = b () => (seq(float[3]) v) { v = Identity(more) }>(drops) }>(n, yes, empty) })");
  for (const int trips : {0, 1, 2, 100}) EXPECT_TRUE(model.agrees_with_ort({number(trips), ramp({3})})) << trips;
  EXPECT_TRUE(model.was_compiled_once());
}

TEST(Sequences, ItemsThatDifferInRankPassToTheFallback) {
  const std::string graph = R"((float[2] a, float[2, 2] b, int64 i) => (float[] y) {
    s = SequenceConstruct(a, b)
    y = SequenceAt(s, i) })";
  EXPECT_ERROR(Native(graph), "the items differ in rank");
  EXPECT_EQ(Native(graph, 21, {}).first({ramp({2}), ramp({2, 2}), number(1)}), ramp({2, 2}));
}

TEST(Optionals, MayBeEmptyAtRunTime) {
  const Native model(R"((optional(float[n]) o, bool insists) => (float[n] y, optional(float[n]) same) {
    has = OptionalHasElement(o)
    reads = Or(has, insists)
    same = Identity(o)
    y = If<then_branch = a () => (float[n] u) { u = OptionalGetElement(o) },
           else_branch = b () => (float[1] v) { v = Constant<value = float[1] {7}>() }>(reads) })");
  const Datum full = Datum::optional(kFloats, ramp({4})), empty = Datum::optional(kFloats);
  EXPECT_TRUE(are_close(model({full, flag(false)}), std::vector<Datum>{ramp({4}), full}));
  EXPECT_TRUE(are_close(model({empty, flag(false)}), std::vector<Datum>{ramp({1}, 7), empty}));
  EXPECT_ERROR(model({empty, flag(true)}), "the optional is empty");
}

TEST(LoopRanks, StateMayGainAnAxisOnTheFirstTrip) {
  const Native model(R"((int64 n, float[3] x) => (float[] sum, float[n, 3] sums) <float zero = {0}, bool yes = {1}> {
    sum, sums = Loop<body = b (int64 i, bool c, float[] s) => (bool c, float[] t, float[] row) {
      t = Add(s, x)
      row = Identity(t) }>(n, yes, zero) })");
  for (const int trips : {1, 2, 9}) EXPECT_TRUE(model.agrees_with_ort({number(trips), ramp({3}, 1)})) << trips;
  EXPECT_EQ(model.first({number(0), ramp({3})}), floats({}, {0}));
}

TEST(LoopRanks, StackedRowsMustKeepTheirs) {
  const Native model(R"((int64 n, float[2] x) => (float[] last, float[] rows) <int64[1] front = {0}, bool yes = {1}> {
    last, rows = Loop<body = b (int64 i, bool c, float[] s) => (bool c, float[] t, float[] row) {
      t = Unsqueeze(s, front)
      row = Identity(s) }>(n, yes, x) })");
  EXPECT_TRUE(are_close(model({number(1), ramp({2})}), std::vector<Datum>{ramp({1, 2}), ramp({1, 2})}));
  EXPECT_ERROR(model({number(2), ramp({2})}), "a scan output changes its shape from [2] to [1, 2]");
  EXPECT_ERROR(model({number(1000), ramp({2})}), "a result has 65 axes, but the limit is 64");
}

}  // namespace
}  // namespace clew::test
