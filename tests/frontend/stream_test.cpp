#include "clew/stream.h"

#include <clew/clew.h>

#include "clew/stop.h"
#include "support/allocations.h"
#include "support/errors.h"
#include "support/system_calls.h"

namespace clew {
namespace {

using Floats = Tensor<float>;
using Integers = Tensor<int64_t>;
using testing::HasSubstr;

constexpr CompileOptions alone{.threads = 1, .fallback = false};

Floats ramp(const Shape& shape, float first = 0) {
  Floats x = Floats::zeros(shape);
  for (float& value : x.mutable_values()) value = first++;
  return x;
}

void expect_same(const Floats& actual, const Floats& expected) {
  ASSERT_EQ(actual.shape(), expected.shape());
  EXPECT_THAT(actual.to_vector(), testing::Pointwise(testing::FloatNear(1e-4F), expected.to_vector()));
}

Floats state_of(const Stream& stream) { return stream.state(); }

struct Cell {
  Floats h, c;
};

ScanReturn<Cell, Floats> remember(const Cell& cell, const Floats& x) {
  const Floats weights = Floats::full({1, 16, 4}, 0.1);
  const auto [y, h, c] = op::LSTM(x, weights, weights, none, none, cell.h, cell.c, {.hidden_size = 4});
  return {{h, c}, y};
}

const Cell blank_cell{Floats::zeros({1, 1, 4}), Floats::zeros({1, 1, 4})};

/// Keeps rows along an axis that is not the first, and fails after appending them if `pick` is out of range.
ScanReturn<Floats, Floats> collect(const Floats& past, const Floats& rows, const Integers& pick) {
  const Floats all = op::Concat({past, rows}, {.axis = 1});
  const Floats total = op::ReduceSum(all, {1}, {.keepdims = 0});
  return {all, total[pick + op::Cast<int64_t>(op::ReduceMin(all, {.keepdims = 0}) < -1000)]};
}

auto collector(const CompileOptions& options = alone) {
  const auto model = trace(collect, Input<float>{"past", {2, "t", 3}}, Input<float>{"rows", {2, "n", 3}}, Integers(0));
  return stream(model, Floats::zeros({2, 0, 3}), options);
}

/// Two scatters, of which the first reads what it replaces. The second fails after the first if `column` is wrong.
ScanReturn<Floats, Floats> amend(const Floats& table, const Integers& row, const Integers& column) {
  const Floats before = table[row];
  const Floats first = table.with(row, before + 1);
  const Floats second = first.with({all, column}, first[{all, 0}] * 2);
  return {second, before + op::ReduceSum(second, {0}, {.keepdims = 0})};
}

auto amender() { return stream(trace(amend, ramp({20, 35}), Integers(0), Integers(0)), ramp({20, 35}), alone); }

TEST(Stream, FeedsARecurrentCellBackUntilItIsReset) {
  const auto model = trace(remember, blank_cell, Input<float>{"x", {1, 1, 4}});
  for (const Backend backend : {Backend::native, Backend::ort}) {
    auto cell = stream(model, blank_cell, {.backend = backend});
    for (int round = 0; round < 2; ++round, cell.reset()) {
      Cell expected = blank_cell;
      for (int step = 0; step < 4; ++step) {
        const Floats x = ramp({1, 1, 4}, static_cast<float>(step - 3));
        const auto [next, y] = remember(expected, x);
        expect_same(cell(x), y);
        expected = next;
      }
      expect_same(cell.state().as<Cell>().c, expected.c);
    }
  }
}

TEST(Stream, AppendsInPlaceForAnyNumberOfRows) {
  auto log = collector();
  Floats expected = Floats::zeros({2, 0, 3});
  for (const int64_t count : {3, 1, 1, 40, 0, 1}) {
    const Floats rows = ramp({2, count, 3}, static_cast<float>(count));
    const auto [next, y] = collect(expected, rows, 1);
    expect_same(log(rows, 1), y);
    expect_same(state_of(log), expected = next);
  }
  EXPECT_THAT(log.explain(), HasSubstr("State 'past' grows in place along axis 1"));
  EXPECT_THAT(log.explain(), testing::Not(HasSubstr("written whole")));
}

TEST(Stream, ScattersInPlace) {
  auto table = amender();
  Floats expected = ramp({20, 35});
  for (const int64_t row : {3, -1, 3}) {
    const auto [next, y] = amend(expected, row, row + 4);
    expect_same(table(row, row + 4), y);
    expect_same(state_of(table), expected = next);
  }
  EXPECT_THAT(table.explain(), HasSubstr("is updated in place"));
}

TEST(Stream, CopiesStateThatIsReadAfterItsUpdate) {
  const auto change = [](const Floats& table, const Integers& row) {
    const Floats next = table.with(row, -1);
    return ScanReturn{next, op::ReduceSum(next - table, {.keepdims = 0})};
  };
  auto table = stream(trace(change, ramp({20, 35}), Integers(0)), Floats::full({20, 35}, 1), alone);
  EXPECT_EQ(table(2).item(), -70);
  EXPECT_EQ(table(2).item(), 0);
  EXPECT_THAT(table.explain(), HasSubstr("is written whole"));
}

TEST(Stream, AFailedCallLeavesTheStateAsItWas) {
  auto log = collector();
  log(ramp({2, 2, 3}), 0);
  EXPECT_ERROR(log(ramp({2, 500, 3}), 2), "index 2 is out of range");
  EXPECT_ERROR(log(ramp({3, 1, 3}), 0), "the input 'rows' must be");
  {
    const StopScope expired(std::chrono::seconds(0));
    EXPECT_THROW(log(ramp({2, 2, 3}), 0), Stopped);
  }
  expect_same(state_of(log), ramp({2, 2, 3}));
  expect_same(log(ramp({2, 1, 3}), 0), {3, 6, 9});

  auto table = amender();
  table(1, 2);
  const Floats before = state_of(table);
  EXPECT_ERROR(table(1, 35), "index 35 is out of range");
  expect_same(state_of(table), before);
  expect_same(table(1, 2), amend(before, 1, 2).outputs);
}

TEST(Stream, ACopyGoesItsOwnWay) {
  auto log = collector();
  log(ramp({2, 2, 3}), 0);
  auto fork = log;
  fork(ramp({2, 1, 3}), 0);
  expect_same(state_of(log), ramp({2, 2, 3}));
  log.set_state(state_of(fork)[{all, slice(1)}]);
  expect_same(log(Floats::zeros({2, 1, 3}), 0), {3, 5, 7});
  EXPECT_EQ(state_of(fork).shape(), (Shape{2, 3, 3}));
}

TEST(Allocations, RepeatedCallsOfAStreamMakeNone) {
  const auto count = [](auto stream, const auto&... arguments) {
    Floats y;
    const auto session = [&] {
      stream.reset();
      for (int step = 0; step < 50; ++step) stream.into(y, arguments...);
    };
    EXPECT_GT(test::count_allocations(session), 0);
    return test::count_allocations(session);
  };
  EXPECT_EQ(count(stream(trace(remember, blank_cell, ramp({1, 1, 4})), blank_cell, alone), ramp({1, 1, 4})), 0);
  EXPECT_EQ(count(collector(), ramp({2, 1, 3}), Integers(0)), 0);
  EXPECT_EQ(count(amender(), Integers(1), Integers(2)), 0);
}

TEST(SystemCalls, RepeatedCallsOfAStreamMakeNone) {
  const Floats x = ramp({1, 1, 4});
  auto cell = stream(trace(remember, blank_cell, x), blank_cell, alone);
  Floats y;
  const auto session = [&] {
    cell.reset();
    for (int step = 0; step < 50; ++step) cell.into(y, x);
  };
  session();
  EXPECT_EXIT(test::exit_without_system_calls(session), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(test::exit_without_system_calls([] { getppid(); }), testing::KilledBySignal(SIGSYS), "");
}

/// `attend` takes past keys and values of two heads, and 64 channels for each new position.
void expect_cache_in_place(const std::function<ScanReturn<Cell, Floats>(const Cell&, const Floats&)>& attend) {
  const Input<float> past{"", {1, 2, "past", 8}};
  const auto model = trace(attend, Cell{past, past}, Input<float>{"x", {1, "length", 64}});
  const Cell start{op::Cos(ramp({1, 2, 2, 8})), op::Sin(ramp({1, 2, 2, 8}))};
  auto native = stream(model, start, alone), on_ort = stream(model, start, {.backend = Backend::ort});
  for (const int64_t length : {5, 1, 1, 3}) {
    const Floats x = op::Sin(ramp({1, length, 64}, static_cast<float>(length)));
    expect_same(native(x), on_ort(x));
  }
  expect_same(native.state().as<Cell>().c, on_ort.state().as<Cell>().c);
  EXPECT_THAT(native.explain(), testing::Not(HasSubstr("written whole")));
}

TEST(Stream, AttentionGrowsItsCacheInPlace) {
  expect_cache_in_place([](const Cell& past, const Floats& x) {
    const auto total = op::Cast<int32_t>(past.h.dim(2) + x.dim(1));
    const auto y = op::ms::GroupQueryAttention(x, none, none, past.h, past.c, (total - 1)[new_axis], total,
                                               {.kv_num_heads = 2, .num_heads = 4});
    return ScanReturn{Cell{y.present_key, y.present_value}, y.output};
  });
  expect_cache_in_place([](const Cell& past, const Floats& x) {
    const auto parts = op::Split(x, {.axis = 2, .num_outputs = 4});
    const auto y =
        op::ms::MultiHeadAttention(parts[0], parts[1], parts[2], none, none, none, past.h, past.c, {.num_heads = 2});
    return ScanReturn{Cell{y.present_key, y.present_value}, y.output};
  });
  expect_cache_in_place([](const Cell& past, const Floats& x) {
    const auto parts = op::Split(x, {.axis = 2, .num_outputs = 4});
    const auto y =
        op::Attention(parts[0], parts[1], parts[2], none, past.h, past.c, {.kv_num_heads = 2, .q_num_heads = 2});
    return ScanReturn{Cell{y.present_key, y.present_value}, y.Y};
  });
}

TEST(Stream, CarriesSequencesAndQuantizedTensors) {
  using Levels = Tensor<quant::UInt<5>>;
  using State = std::tuple<Sequence<Floats>, Levels>;
  const auto step = [](const State& state, const Floats& x) {
    const auto& [list, levels] = state;
    return ScanReturn{State{op::SequenceInsert(list, x), Levels(levels + 1)}, op::SequenceLength(list)};
  };
  const Levels levels = {1, 30};
  const auto model = trace(step, State{Input<Sequence<Floats>>{"list", {2}}, levels}, ramp({2}));
  auto both = stream(model, {Sequence<Floats>{ramp({2})}, levels}, alone);
  EXPECT_EQ(both(ramp({2})).item(), 1);
  EXPECT_EQ(both(ramp({2})).item(), 2);
  EXPECT_THAT(Levels(both.state()[1]).to_vector(), testing::ElementsAre(3, 0));
}

Model accumulator() {
  return Model::parse(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[2] sum, float[n] x, int64 calls) => (float[n] y, int64 more, float[2] next) {
      next = Add(sum, x)
      y = Neg(next)
      one = Constant<value_int = 1>()
      more = Add(calls, one)
    })");
}

TEST(Stream, FeedsALoadedModelByName) {
  Stream sums(accumulator(), {{"next", "sum"}, {"more", "calls", Integers(10)}}, alone);
  ASSERT_EQ(sums.inputs().size(), 1);
  expect_same(sums(Floats{1, 2}), {-1, -2});
  expect_same(Floats(sums.call_named({{"x", Floats{1, 2}}})["y"]), {-2, -4});
  auto typed = sums.as<Floats(Floats)>();
  expect_same(typed({1, 2}), {-3, -6});
  EXPECT_EQ(Integers(typed.state()["calls"]).item(), 13);
}

TEST(Stream, SaysWhatIsWrongWithItsFeedback) {
  const Model model = accumulator();
  EXPECT_ERROR(Stream(model, {{"nxt", "sum"}}), "the model has no output 'nxt'; its outputs are: y, more, next");
  EXPECT_ERROR(Stream(model, {{"more", "sum"}}), "so it cannot feed the input 'sum'");
  EXPECT_ERROR(Stream(model, {{"next", "sum"}, {"y", "sum"}}), "the input 'sum' is fed twice");
  EXPECT_ERROR(Stream(model, {{"y", "x"}}), "its feedback needs an initial value");
  EXPECT_ERROR(Stream(model, {{"next", "sum", ramp({3})}}), "the model's input 'sum' is float[2], but was given");
  Stream sums(model, {{"next", "sum"}});
  EXPECT_ERROR(sums.set_state(blank_cell), "the state has 1 values (sum), but 2 were given");
  EXPECT_ERROR((sums.as<Cell(Floats, Integers)>()), "but the signature has");
  EXPECT_ERROR(sums.run({}, {}), "the stream has 2 inputs and 2 outputs, but the call has 0 and 0");
}

TEST(InPlace, ALoopScattersIntoItsState) {
  const auto fill = [](const Floats& table, const Integers& trips) {
    return For(trips, table, [](const Integers& trip, const Floats& t) { return amend(t, trip, trip).state; });
  };
  const auto code = compile(trace(fill, ramp({20, 35}), Integers(0)), alone);
  expect_same(code(ramp({20, 35}), 5), fill(ramp({20, 35}), 5));
  // The table is copied into the loop and out of it, and never by a trip.
  const std::string report = code.explain();
  size_t copies = 0;
  for (size_t at = 0; (at = report.find("loops [700]", at)) != std::string::npos; ++at) ++copies;
  EXPECT_EQ(copies, 2) << report;
}

}  // namespace
}  // namespace clew
