// Code on many independent items: loops that run in strips, and small axes that are unrolled.
#include <random>

#include "clew/stop.h"
#include "engine/backends.h"
#include "native/pipeline.h"
#include "oracle/judge.h"
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

/// A graph's text with this in place of each "N".
std::string with_items(std::string_view graph, const std::string& count) {
  std::string text;
  for (size_t i = 0; i < graph.size(); ++i) {
    const bool is_word = graph[i] == 'N' && std::isalpha(graph[i - 1]) == 0 && std::isalpha(graph[i + 1]) == 0;
    is_word ? text += count : text += graph[i];
  }
  return text;
}

/// Whole numbers from 1 to 9, so that no result depends on rounding. Open sizes are `items`.
std::vector<Datum> inputs_for(const ir::Model& model, int64_t items) {
  std::mt19937 random(items);
  std::vector<Datum> inputs;
  for (const ir::Value* input : model.graph->inputs) {
    std::vector<int64_t> shape;
    for (const Dim& dim : input->type.dims()) shape.push_back(dim.is_fixed() ? dim.size : items);
    std::vector<int64_t> values(Array::bytes_for(DType::uint8, shape));
    for (int64_t& value : values) value = 1 + static_cast<int64_t>(random() % 9);
    const DType type = input->type.dtype();
    inputs.emplace_back(is_real(type)
                            ? Array::from_reals(type, shape, std::vector<double>(values.begin(), values.end()))
                            : Array::from_integers(type, shape, values));
  }
  return inputs;
}

std::string text_after(std::string_view pass, std::string_view graph) {
  ir::Model model = model_of(with_items(graph, "1000"));
  native::Host host = engine::prepare_for_native(model, {.fallback = false});
  std::string found;
  host.observe = [&](std::string_view name, const auto& text) { found += name == pass ? text() : ""; };
  const native::Scheduled scheduled(*model.graph, {}, native::Guessing(), host, native::Machine{.vector_bytes = 32});
  return found;
}

/// With fixed and open sizes, on one thread and on three, and by schedules that are chosen at random.
void expect_right(std::string_view graph) {
  for (const std::string count : {"1000", "37", "n"}) {
    const std::string text = with_items(graph, count);
    const ir::Model model = model_of(text);
    const Native alone(text, 21, {.threads = 1, .fallback = false}),
        shared(text, 21, {.threads = 3, .fallback = false});
    std::vector<oracle::Subject> others;
    for (uint64_t seed = 1; seed <= 4 && count != "1000"; ++seed)
      others.push_back(oracle::scheduled_at_random(model, {.threads = 2, .fallback = false}, seed + text.size()));
    for (const int64_t items : count == "n" ? std::vector<int64_t>{701, 2, 1, 15, 64} : std::vector<int64_t>{1}) {
      SCOPED_TRACE(fmt::format("N is {}, and open sizes are {}", count, items));
      const std::vector<Datum> inputs = inputs_for(model, items), expected = run_on_ort(model, inputs);
      EXPECT_TRUE(are_close(alone(inputs), expected));
      EXPECT_TRUE(
          std::ranges::equal(alone(inputs), shared(inputs), [](auto& a, auto& b) { return a.array() == b.array(); }));
      for (const oracle::Subject& other : others) EXPECT_TRUE(are_close(other.run(inputs), expected));
    }
  }
}

void expect_strips(std::string_view graph, std::string_view words = "in strips") {
  for (const char* count : {"1000", "n"})
    EXPECT_THAT(Native(with_items(graph, count)).explain(), HasSubstr(words)) << count;
  expect_right(graph);
}

void expect_no_strips(std::string_view graph) {
  EXPECT_THAT(Native(with_items(graph, "1000")).explain(), Not(HasSubstr("in strips")));
  expect_right(graph);
}

/// Sets `result` to whether any of `flags` holds.
std::string any(std::string_view result, std::string_view flags) {
  return fmt::format(
      " {0}_ints = Cast<to = 6>({1}) {0}_most = ReduceMax<keepdims = 0>({0}_ints) {0} = Greater({0}_most, zero) ",
      result, flags);
}

constexpr std::string_view kNumbers =
    "<int32 zero = {0}, int32 one = {1}, int32 two = {2}, int32 three = {3}, int32 big = {1000}, int64 trips = {12}, "
    "int64 first = {0}, bool yes = {1}>";

/// Triples each item until it is big. `more` may use `now` and `live`, and must give the state's `next`.
std::string masked_loop(std::string_view more, std::string_view inputs = "") {
  return fmt::format(R"((int32[N] x {}) => (int32[N] y) {} {{
    live0 = Less(x, big) {}
    y, ended = Loop<body = b (int64 i, bool c, int32[N] now, bool[N] live) => (bool again, int32[N] next, bool[N] still) {{
      tripled = Mul(now, three) {}
      small = Less(tripled, big) still = And(live, small) {}
    }}>("", starts, x, live0) }})",
                     inputs, kNumbers, any("starts", "live0"), more, any("again", "still"));
}

TEST(Strips, EndOnTheirOwnOnceNoItemIsLive) {
  expect_strips(masked_loop("next = Where(live, tripled, now)"), "end on their own");
}

TEST(Strips, GoOnWhileIdleItemsStillChange) {
  expect_no_strips(masked_loop("idle = Add(now, one) next = Where(live, tripled, idle)"));
}

TEST(Strips, EndOnTheirOwnIfTheMaskFollowsFromTheState) {
  const auto loop = [](std::string_view limit) {
    return fmt::format(R"((int32[N, 20] x) => (int32[N, 20] y, int32[N, 20] steps) {} {{
      none = Mul(x, zero)
      y, steps = Loop<body = b (int64 i, bool c, int32[N, 20] now, int32[N, 20] count)
                            => (bool again, int32[N, 20] next, int32[N, 20] more) {{
        trip = Cast<to = 6>(i) rising = Mul(trip, big) square = Mul(now, now) live = Less(square, {})
        doubled = Mul(now, two) next = Where(live, doubled, now) step = Cast<to = 6>(live) more = Add(count, step) {}
      }}>(trips, yes, x, none) }})",
                       kNumbers, limit, any("again", "live"));
  };
  expect_strips(loop("big"), "end on their own");
  // An item that is idle in one trip may be live in the next.
  expect_no_strips(loop("rising"));
}

TEST(Strips, KeepItemsTogetherThatDependOnEachOther) {
  expect_no_strips(masked_loop("most = ReduceMax(now) sum = Add(tripled, most) next = Where(live, sum, now)"));
  expect_no_strips(masked_loop("head = Gather(now, first) sum = Add(tripled, head) next = Where(live, sum, now)"));
}

TEST(Strips, KeepItemsTogetherIfAnyOfThemEndsTheLoop) {
  expect_no_strips(fmt::format(R"((int32[N] x) => (int32[N] y) {} {{
    y = Loop<body = b (int64 i, bool c, int32[N] now) => (bool again, int32[N] next) {{
      next = Mul(now, two) large = Greater(next, big) {} again = Not(ends) }}>(trips, yes, x) }})",
                               kNumbers, any("ends", "large")));
}

TEST(Strips, TakeInnerLoopsAlong) {
  expect_strips(masked_loop(fmt::format(R"(
    digits = Greater(now, two) wanted = And(live, digits) {}
    rest, done = Loop<body = inner (int64 j, bool d, int32[N] left, bool[N] on) => (bool goes, int32[N] less, bool[N] yet) {{
      half = Div(left, two) less = Where(on, half, left) over = Greater(half, two) yet = And(on, over) {}
    }}>("", enters, now, wanted)
    sum = Add(tripled, rest) next = Where(live, sum, now))",
                                        any("enters", "wanted"), any("goes", "yet"))),
                "end on their own");
}

/// Looks each live item up in a table, which is too short for some if it has fewer than 1,000 entries.
std::string loop_with_look_ups(int entries) {
  return masked_loop(
      "at = Where(live, now, zero) found = Gather(table, at) sum = Add(tripled, found) "
      "kept = Min(sum, tripled) next = Where(live, kept, now)",
      fmt::format(", int32[{}] table", entries));
}

TEST(Strips, CheckTheIndicesOfLiveItems) { expect_strips(loop_with_look_ups(1000), "end on their own"); }

TEST(Strips, ReportTheSameFailureOnAnyThreads) {
  const std::string graph = with_items(loop_with_look_ups(900), "n");
  std::vector<int64_t> items(50000, 1);
  items[24000] = 911, items[26000] = 999, items[49999] = 950;
  const std::vector<Datum> inputs{integers({50000}, items, DType::int32),
                                  integers({900}, std::vector<int64_t>(900), DType::int32)};
  for (const int threads : {1, 2, 5})
    EXPECT_ERROR(Native(graph, 21, {.threads = threads})(inputs), "index 911 is out of range for an axis of size 900");
}

TEST(Strips, AreNotUsedIfAnIdleItemMayFail) {
  const std::string graph = masked_loop(
      "at = Cast<to = 6>(i) scaled = Mul(now, zero) place = Add(scaled, at) found = Gather(table, place) "
      "sum = Add(tripled, found) next = Where(live, sum, now)",
      ", int32[20] table");
  expect_no_strips(graph);
}

TEST(Strips, CanBeStopped) {
  const Native model(with_items(masked_loop("next = Where(live, tripled, now)"), "n"), 21, {.threads = 2});
  const Array zeros = integers({5000}, std::vector<int64_t>(5000), DType::int32);
  const StopScope limit(200ms);
  EXPECT_ERROR(model({zeros}), "deadline");
}

TEST(Strips, RunForNoItems) {
  const Native model(with_items(masked_loop("next = Where(live, tripled, now)"), "n"));
  EXPECT_EQ(model.first({integers({0}, {}, DType::int32)}).size(), 0);
}

constexpr std::string_view kScan =
    R"((double[N] x, double[N, 7] pushes, double[7] gains) => (double[N] y, double[N, 7] path) {
  y, path = Scan<num_scan_inputs = 2, scan_input_axes = [1, 0], scan_output_axes = [1],
                 body = b (double[N] now, double[N] push, double gain) => (double[N] next, double[N] row) {
    power = Log(now) same = Exp(power) root = Sqrt(same) scaled = Div(root, gain) next = Add(scaled, push) row = Mul(next, root) }>(x, pushes, gains) })";

TEST(Strips, ScanAndStackAlongAnyAxis) { expect_strips(kScan); }

TEST(Strips, AreNotUsedForLightWorkOnLongRows) {
  expect_no_strips(R"((float[N] x, float[5, N] rows) => (float[N] y, float[5, N] path) {
    y, path = Scan<num_scan_inputs = 1, body = b (float[N] now, float[N] row) => (float[N] next, float[N] out) {
      next = Add(now, row) out = Tanh(next) }>(x, rows) })");
}

TEST(Strips, WorkInPreparedModels) {
  const ir::Model model = model_of(with_items(loop_with_look_ups(1000), "n"));
  const std::vector<Datum> inputs = inputs_for(model, 300);
  EXPECT_TRUE(are_close(oracle::prepared(model, {.threads = 2}, 9).run(inputs), run_on_ort(model, inputs)));
}

TEST(Strips, EachKeepWhatAllItemsShare) {
  const std::string graph = fmt::format(R"((int32[N] x, int32[2] pair) => (int32[N] y, int32[2] last) {} {{
    y, last = Loop<body = b (int64 i, bool c, int32[N] now, int32[2] shared) => (bool c, int32[N] next, int32[2] more) {{
      more = Add(shared, one) head = Gather(shared, first) is_small = Less(head, three)
      next = If<then_branch = t () => (int32[N] a) {{ a = Mul(now, two) }},
                else_branch = e () => (int32[N] s) {{ square = Mul(now, now) rest = Mod(square, big) s = Add(rest, head) }}>(is_small)
    }}>(trips, yes, x, pair) }})",
                                        kNumbers);
  EXPECT_THAT(Native(with_items(graph, "1000")).explain(), HasSubstr("in strips"));
  expect_right(graph);
}

TEST(Strips, HaveRowsOfProductsIfTheWeightsAreFew) {
  const auto network = [](int width) {
    return fmt::format(R"((float[N, {0}] x, float[{0}, {0}] w) => (float[N, {0}] y, float[N] total)
      <int64 trips = {{4}}, bool yes = {{1}}, int64[1] across = {{1}}, float scale = {{0.0009765625}}> {{
      start = ReduceSum<keepdims = 0>(x, across)
      y, total = Loop<body = b (int64 i, bool c, float[N, {0}] h, float[N] sum) => (bool c, float[N, {0}] next, float[N] more) {{
        product = MatMul(h, w) scaled = Mul(product, scale) next = Tanh(scaled)
        part = ReduceSum<keepdims = 0>(next, across) more = Add(sum, part) }}>(trips, yes, x, start) }})",
                       width);
  };
  expect_strips(network(24));
  EXPECT_THAT(Native(with_items(network(512), "1000")).explain(), Not(HasSubstr("in strips")));
}

bool is_unrolled(std::string_view graph) {
  return text_after("unroll small axes", graph) != text_after("select dots", graph);
}

void expect_unrolled(std::string_view graph) {
  EXPECT_TRUE(is_unrolled(graph));
  expect_right(graph);
}

TEST(SmallAxes, AreUnrolledThroughViewsPiecesAndProducts) {
  expect_unrolled(R"((double[N, 3, 3] m, double[N, 3] v, double[5, 3] shared) => (double[N, 2, 7] y, double[N] length)
    <int64[1] last = {2}, int64[3] order = {2, 0, -2}, int64[6] pads = {0, 0, 1, 0, 0, 1}, int64[1] one = {1},
     int64[1] three = {3}, int64[2] both = {1, 2}> {
    column = Unsqueeze(v, last) turned = MatMul(m, column) picked = Gather<axis = 1>(v, order)
    other = Unsqueeze(picked, last) pair = Concat<axis = 2>(turned, other) rows = Transpose<perm = [0, 2, 1]>(pair)
    across = Transpose(shared) wide = MatMul(rows, across) y = Pad(wide, pads)
    part = Slice(y, one, three, last) length = ReduceSum<keepdims = 0>(part, both) })");
}

TEST(SmallAxes, StayWholeForScattersAndIndicesThatAreData) {
  expect_unrolled(R"((float[N, 2] x, int64[N, 1] which) => (float[12, 12, 2] grid, float[N, 3, 2] y, float[N, 1] z)
    <float[3, 2] offsets = {0, 0, 1, 2, 2, 1}, int64[1] middle = {1}, int64[3] size = {12, 12, 2}, int64 two = {2}> {
    row = Unsqueeze(x, middle) near = Add(row, offsets) nodes = Cast<to = 7>(near)
    weight = ReduceProd(near, middle) shares = Mul(near, weight) empty = ConstantOfShape(size)
    grid = ScatterND<reduction = "add">(empty, nodes, shares) back = GatherND(grid, nodes) y = Mul(back, row)
    sums = ReduceSum<keepdims = 0>(y, middle) at = Mod(which, two) z = GatherElements<axis = 1>(sums, at) })");
}

TEST(SmallAxes, OfStateBecomeVectorsInStrips) {
  constexpr std::string_view kRows = R"((float[N, 3] x) => (float[N, 3] y, float[3, N, 3] path)
    <int64 trips = {3}, bool yes = {1}, int64[3] order = {1, 2, 0}, int64[1] across = {1}> {
    y, path = Loop<body = b (int64 i, bool c, float[N, 3] now) => (bool c, float[N, 3] next, float[N, 3] row) {
      turned = Gather<axis = 1>(now, order) length = ReduceL2(now, across) unit = Div(turned, length)
      power = Log(unit) same = Exp(power) bent = Tanh(same) row = Sqrt(bent) next = Add(row, now) }>(trips, yes, x) })";
  EXPECT_TRUE(is_unrolled(kRows));
  expect_strips(kRows);
}

TEST(SmallAxes, OfStateMayBePickedByTheTrip) {
  expect_unrolled(R"((float[N, 3] x) => (float[N, 3] y) <int64 trips = {3}, bool yes = {1}, int64[1] across = {1}> {
    y = Loop<body = b (int64 i, bool c, float[N, 3] now) => (bool c, float[N, 3] next) {
      picked = Gather<axis = 1>(now, i) column = Unsqueeze(picked, across) next = Add(now, column) }>(trips, yes, x) })");
}

TEST(SmallAxes, AreLeftToNetworksAndToPlainElementwiseWork) {
  EXPECT_FALSE(
      is_unrolled("(float[N, 3] a, float[N, 3] b) => (float[N, 3] y) { s = Add(a, b) e = Exp(s) y = Mul(e, a) }"));
  EXPECT_FALSE(
      is_unrolled("(float[N, 64] x, float[64, 10] w) => (float[N, 10] y) { p = MatMul(x, w) y = Softmax(p) }"));
  EXPECT_FALSE(is_unrolled(
      R"((float[N, 3] x) => (float[N, 3] y) <int64[1] first = {0}, int64[1] second = {1}, int64[1] last = {2}> {
    a = Unsqueeze(x, first) b = Unsqueeze(x, second) d = Sub(a, b) far = ReduceL2(d, last) pull = Div(d, far)
    y = ReduceSum<keepdims = 0>(pull, second) })"));
  EXPECT_FALSE(is_unrolled(R"((float[1, N, 7, 7] x, float[N, N, 1, 1] w) => (float[1, N, 7, 7] y) {
    c = Conv(x, w) mean = GlobalAveragePool(c) gate = Sigmoid(mean) scaled = Mul(c, gate) y = Conv(scaled, w) })"));
}

}  // namespace
}  // namespace clew::test
