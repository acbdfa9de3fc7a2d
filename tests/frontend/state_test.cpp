// However a stream updates its state, it gives what ONNX Runtime gives, and a failed call changes nothing.
#include <clew/clew.h>
#include <clew/stream.h>

#include <random>

#include "support/errors.h"

namespace clew {
namespace {

using Floats = Tensor<float>;
using Integers = Tensor<int64_t>;
using Result = ScanReturn<Floats, Floats>;

constexpr int64_t kRows = 100, kWidth = 3, kMostRows = 130;

struct Way {
  const char* name;
  /// What `explain` says of the state.
  const char* carry;
  /// Takes the state and a block of [n, kWidth] small whole numbers, so that all arithmetic is exact.
  std::function<Result(Floats, Floats)> step;
  Shape shape{kRows, kWidth};
  std::vector<Dim> declared{shape.begin(), shape.end()};
};

Floats total(const Floats& x) { return op::ReduceSum(x, {.keepdims = 0}); }
Integers place_for(const Floats& x) { return op::Cast<int64_t>(op::Abs(total(x)) * 7) % kRows; }
Floats joined(const Floats& a, const Floats& b, int64_t axis = 0) { return op::Concat({a, b}, {.axis = axis}); }

Result slide_by_rows(const Floats& past, const Floats& block) {
  return Scan(past, block, [](const Floats& window, const Floats& row) {
    const Floats next = joined(window[slice(1)], row[new_axis]);
    return ScanReturn{next, window[0] + next[kRows / 2] + total(next)};
  });
}

Result scatter_by_rows(const Floats& table, const Floats& block) {
  return Scan(table, block, [](const Floats& t, const Floats& row) {
    const Floats old = t[place_for(row)];
    return ScanReturn{t.with(place_for(row), row - old), old};
  });
}

std::vector<Way> ways() {
  constexpr const char *ring = "is a ring", *in_place = "is updated in place", *whole = "is written whole";
  return {
      {"window", ring,
       [](const Floats& past, const Floats& x) -> Result {
         const Floats all_rows = joined(past, x);
         return {all_rows[slice(-kRows)], all_rows[slice(0, -kRows)] + all_rows[slice(kRows / 2, -kRows / 2)]};
       }},
      {"window_along_the_last_axis",
       "is a ring along axis 2",
       [](const Floats& past, const Floats& x) -> Result {
         const Floats all_rows = joined(past, op::Transpose(x)[new_axis], 2),
                      next = all_rows[{ellipsis, slice(-kRows)}];
         const Floats taps = Floats::full({2, kWidth, 2}, 1);
         return {next, op::Conv(all_rows, taps, {.dilations = {kRows - 1}}) + total(past) - total(next)};
       },
       {1, kWidth, kRows}},
      {"window_that_fills_up",
       ring,
       [](const Floats& past, const Floats& x) -> Result {
         const Floats next = joined(past, x)[slice(-kRows)];
         return {next, next + total(past)};
       },
       {0, kWidth},
       {"t", kWidth}},
      {"window_of_an_open_batch",
       "is a ring along axis 1",
       [](const Floats& past, const Floats& x) -> Result {
         const Floats all_rows = joined(past, past[{all, slice(0, 1)}] * 0 + op::ReduceSum(x, {1}, {.keepdims = 0}), 1);
         return {all_rows[{all, slice(-kRows)}], all_rows[{all, slice(0, -kRows)}]};
       },
       {kWidth, kRows},
       {"t", kRows}},
      {"window_cut_first", ring,
       [](const Floats& past, const Floats& x) -> Result {
         return {joined(past[slice(2)], op::Expand(total(x), {2, kWidth})), past};
       }},
      {"window_with_the_newest_first",
       "is a ring along axis 1",
       [](const Floats& past, const Floats& x) -> Result {
         const Floats all_rows = joined(op::Transpose(x), past, 1);
         return {all_rows[{all, slice(0, kRows)}], op::MatMul(Floats{1, 2, 3}, all_rows) + total(past[{all, 1}])};
       },
       {kWidth, kRows}},
      {"taps_with_the_newest_first",
       ring,
       [](const Floats& past, const Floats& x) {
         return Scan(past, x, [](const Floats& taps, const Floats& row) {
           const Floats next = joined(row[slice(0, 1)], taps[slice(0, -1)]);
           return ScanReturn{next, op::MatMul(next, op::Range<float>(0, kRows, 1))};
         });
       },
       {kRows}},
      {"window_in_a_scan", ring, slide_by_rows},
      {"window_in_two_scans", whole,
       [](const Floats& past, const Floats& x) { return slide_by_rows(slide_by_rows(past, x).state, -x); }},
      {"window_in_a_scan_in_a_loop", whole,
       [](const Floats& past, const Floats& x) -> Result {
         return {For(2, past, [&](const Integers&, const Floats& p) { return slide_by_rows(p, x).state; }), x};
       }},
      {"scatter_in_a_scan", in_place, scatter_by_rows},
      {"scatter_in_a_scan_in_a_loop", in_place,
       [](const Floats& table, const Floats& x) -> Result {
         return {For(3, table, [&](const Integers&, const Floats& t) { return scatter_by_rows(t, x).state; }),
                 table[5] * 2};
       }},
      {"scatter_in_one_arm", in_place,
       [](const Floats& table, const Floats& x) -> Result {
         const Floats next =
             If(total(x) > 0, [&] { return table.with(place_for(x), total(x)); }, [&] { return table; });
         return {next, op::ReduceSum(next, {1})};
       }},
      {"scatter_in_a_branch_in_a_scan", in_place,
       [](const Floats& table, const Floats& x) {
         return Scan(table, x, [](const Floats& t, const Floats& row) {
           const Floats next = If(
               row[0] > 0, [&] { return t.with(place_for(row), row); },
               [&] { return t.with({place_for(row), 1}, t[{0, 0}] + 1); });
           return ScanReturn{next, next[7]};
         });
       }},
      {"slices", in_place,
       [](const Floats& table, const Floats& x) -> Result {
         const Integers at = place_for(x) / 2;
         const Floats next =
             table.with(slice(at, at + 9), total(x)).with({slice(at, at + 30, 2), slice(1)}, table[0][0]);
         return {next, next};
       }},
      {"old_value_read_after_a_scan", whole,
       [](const Floats& table, const Floats& x) -> Result {
         const Floats next = scatter_by_rows(table, x).state;
         return {next, next - table};
       }},
      {"old_value_read_in_a_scan", whole,
       [](const Floats& table, const Floats& x) {
         return Scan(table, x, [&](const Floats& t, const Floats& row) {
           return ScanReturn{t.with(place_for(row), row), table[place_for(row)]};
         });
       }},
      {"cleared_in_one_arm", whole,
       [](const Floats& table, const Floats& x) -> Result {
         return {If(total(x) > 9, [&] { return table * 0; }, [&] { return table.with(place_for(x), 5); }), table};
       }},
      {"small",
       "is written whole, at the end of a call",
       [](const Floats& past, const Floats& x) -> Result { return {past[slice(none, none, -1)] + total(x), past}; },
       {5, kWidth}},
      {"growing",
       "grows in place",
       [](const Floats& past, const Floats& x) -> Result { return {joined(past, x), total(past) + x}; },
       {0, kWidth},
       {"t", kWidth}},
  };
}

Floats noise(const Shape& shape, std::mt19937& random) {
  Floats x = Floats::zeros(shape);
  for (float& value : x.mutable_values()) value = static_cast<float>(random() % 9) - 4;
  return x;
}

class State : public testing::TestWithParam<Way> {};

TEST_P(State, IsAsOnOnnxRuntime) {
  const Way& way = GetParam();
  // A wrong `pick` fails once all the state has been written, as it has to wait for that.
  const auto step = [&](const Floats& state, const Floats& x, const Integers& pick) {
    const auto [next, y] = way.step(state, x);
    const Integers late = op::Cast<int64_t>(total(next) + total(y) > 1e30);
    return Result{next, y + Floats{0}[pick + late]};
  };
  const auto model = trace(step, Input<float>{"past", way.declared}, Input<float>{"x", {"n", kWidth}}, Integers(0));
  const auto on_ort = compile(model, {.backend = Backend::ort});
  for (const bool is_prepared : {false, true}) {
    std::mt19937 random(way.shape.size());
    const Floats first = noise(way.shape, random);
    auto running = stream(model, first, {.fallback = false});
    std::map<std::string, int64_t> limits{{"n", kMostRows}};
    if (!way.declared[0].is_fixed()) limits["t"] = way.shape[0] == 0 ? 10'000 : way.shape[0];
    if (is_prepared) running.prepare(limits);
    Floats expected = first;
    for (int call = 0; call < 120; ++call) {
      const Floats x =
          noise({call % 3 == 0 ? 1 : 1 + static_cast<int64_t>(random() % (call < 30 ? 9 : kMostRows)), kWidth}, random);
      if (call % 7 == 0) {
        EXPECT_ERROR(running(x, 5), "index 5 is out of range");
      }
      if (call == 50) running = decltype(running)(running);
      if (call == 90) running.reset(), expected = first;
      const auto [next, y] = on_ort(expected, x, 0);
      ASSERT_EQ(running(x, 0).to_vector(), y.to_vector()) << call << (is_prepared ? ", prepared" : "");
      ASSERT_EQ(Floats(running.state()).to_vector(), (expected = next).to_vector()) << call;
    }
    EXPECT_THAT(running.explain(), testing::HasSubstr(way.carry));
    EXPECT_EQ(running.explain().find("is written whole") != std::string::npos,
              std::string_view(way.carry).starts_with("is written"));
  }
}

INSTANTIATE_TEST_SUITE_P(Stream, State, testing::ValuesIn(ways()), [](const auto& info) { return info.param.name; });

TEST(Stream, WithWritesWholeRowsAsNumPyDoes) {
  const Floats x = op::Reshape(op::Range<float>(0, 12, 1), {3, 2, 2});
  EXPECT_THAT(x.with(Integers{2, -3}, Floats{{{-1}}, {{-2}}}).to_vector(),
              testing::ElementsAre(-2, -2, -2, -2, 4, 5, 6, 7, -1, -1, -1, -1));
  EXPECT_THAT(x.with({slice(1), 0, all}, Floats{-1, -2}).to_vector(),
              testing::ElementsAre(0, 1, 2, 3, -1, -2, 6, 7, -1, -2, 10, 11));
  EXPECT_THAT(x.with({Tensor<bool>{true, false, false}, ellipsis}, 9).to_vector(),
              testing::ElementsAre(9, 9, 9, 9, 4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_EQ(x.with(slice(2, 2), 9).to_vector(), x.to_vector());
}

}  // namespace
}  // namespace clew
