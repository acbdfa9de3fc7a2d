// `prepare` and `process`.
#include <clew/clew.h>
#include <clew/shaped.h>
#include <clew/stream.h>

#include <numeric>
#include <random>
#include <thread>

#include "support/allocations.h"
#include "support/errors.h"
#include "support/locks.h"
#include "support/system_calls.h"

namespace clew {
namespace {

using Floats = Tensor<float>;
using Integers = Tensor<int64_t>;
using testing::ElementsAre;

constexpr int64_t kMost = 512, kTaps = 40, kDelay = 700;

struct Effect {
  Floats history, line, low;
  Integers at;
};

/// A window, a delay line that a Scan writes to, and scalars.
ScanReturn<Effect, Floats> effect(const Effect& e, const Floats& x, const Floats& gain) {
  const Floats recent = op::Concat({e.history, x}, {.axis = 0});
  const Floats wet = op::Tanh(recent[slice(0, -kTaps)] + x) * gain;
  const auto [after, y] = Scan(e, wet, [](const Effect& s, const Floats& sample) {
    const Floats low = s.low + 0.5 * (s.line[s.at] - s.low);
    return ScanReturn{Effect{s.history, s.line.with(s.at, sample + 0.5 * low), low, (s.at + 1) % kDelay}, sample + low};
  });
  return {{recent[slice(-kTaps)], after.line, after.low, after.at}, y};
}

struct EffectByHand {
  std::array<float, kTaps> history{};
  std::array<float, kDelay> line{};
  float low = 0;
  int64_t count = 0;

  float operator()(float x, float gain) {
    const float sample = std::tanh(std::exchange(history[count % kTaps], x) + x) * gain;
    float& delayed = line[count++ % kDelay];
    low += 0.5F * (delayed - low);
    delayed = sample + 0.5F * low;
    return sample + low;
  }
};

auto prepared_effect() {
  const Effect silent{Floats::zeros({kTaps}), Floats::zeros({kDelay}), 0, 0};
  auto made = stream(trace(effect, silent, Input<float>{"x", {"n"}}, Floats(1)), silent);
  made.prepare({{"n", kMost}});
  return made;
}

/// Gives the largest difference from the effect by hand. Every other block is processed in place.
float run_blocks(Stream& running, int blocks) {
  std::minstd_rand random(blocks);
  EffectByHand by_hand;
  std::array<float, kMost> in{}, out{}, expected{};
  float worst = 0;
  for (int block = 0; block < blocks; ++block) {
    const size_t count = random() % 4 == 0 ? random() % 3 : random() % (kMost + 1);
    const float gain = static_cast<float>(block % 5) / 4;
    for (size_t i = 0; i < count; ++i) expected[i] = by_hand(in[i] = static_cast<float>(random() % 100) / 50 - 1, gain);
    const std::span<float> result = block % 2 == 0 ? std::span<float>(in).first(count) : out;
    if (running.process(std::span(in).first(count), gain, result) != count) return HUGE_VALF;
    for (size_t i = 0; i < count; ++i)
      worst = std::max(worst, std::isnan(result[i]) ? HUGE_VALF : std::abs(result[i] - expected[i]));
    if (block % 1000 == 999) running.reset(), by_hand = {};
  }
  return worst;
}

TEST(Allocations, ACopyOfAPreparedStreamMakesNoneAndTakesNoLock) {
  Stream copy = prepared_effect();
  copy = Stream(copy);
  float error = 1;
  int locks = -1;
  // A new thread, as a first use of thread-local storage may allocate.
  std::jthread([&] {
    EXPECT_EQ(test::count_allocations([&] { locks = test::count_locks([&] { error = run_blocks(copy, 100'000); }); }),
              0);
  }).join();
  EXPECT_EQ(locks, 0);
  EXPECT_LT(error, 1e-5);
  EXPECT_GT(test::count_locks([] { prepared_effect(); }), 0);
}

TEST(SystemCalls, APreparedStreamMakesNone) {
  Stream running = prepared_effect();
  const auto blocks = [&] {
    if (!(run_blocks(running, 100'000) < 1e-5)) syscall(SYS_exit_group, 1);
  };
  EXPECT_EXIT(test::exit_without_system_calls(blocks), testing::ExitedWithCode(0), "");
}

TEST(SystemCalls, LargeKernelsAndRandomNumbersMakeNoneOncePrepared) {
  const Floats weights = Floats::full({256, 256}, 0.5);
  auto noisy = compile(trace([&](const Floats& x) { return op::MatMul(x + op::RandomUniformLike(x), weights); },
                             Input<float>{"x", {"n", 256}}));
  noisy.prepare({{"n", 256}});
  std::vector<float> x(size_t{256} * 256), y(x.size());
  EXPECT_EXIT(test::exit_without_system_calls([&] { noisy.process(x, y); }), testing::ExitedWithCode(0), "");
  noisy.process(x, y);
  EXPECT_NEAR(y.back(), 64, 12);
}

TEST(Prepare, KeepsTheStateAndSharesItWithOtherCalls) {
  const auto add = [](const Floats& sum, const Floats& x) {
    return ScanReturn{sum + op::ReduceSum(x, {.keepdims = 0}), x + sum};
  };
  auto sums = stream(trace(add, Floats(0), Input<float>{"x", {"n"}}), Floats(100));
  std::array<float, 3> x{1, 2, 3}, y{};
  EXPECT_ERROR(sums.process(x, y), "need `prepare` first");
  sums({5, 5});
  sums.prepare({{"n", 2}});
  EXPECT_ERROR(sums.process(x, y), "the input 'x' must be float[n] of at most [2], but has the shape [3]");
  sums.prepare({{"n", 3}});
  sums.process(x, y);
  EXPECT_THAT(y, ElementsAre(111, 112, 113));
  EXPECT_THAT(sums({0}).to_vector(), ElementsAre(116));
  sums.set_state(Floats(7));
  EXPECT_ERROR(sums.process(x, std::span(y).first(2)), "takes 12 bytes, but its buffer has 8");
  EXPECT_ERROR(sums.process(x, std::span<float>()), "takes 12 bytes, but its buffer has 0");
  EXPECT_ERROR(sums.process(x, std::as_const(y)), "was given read-only elements");
  EXPECT_ERROR(sums.process(std::array{1.0}, y), "the input 'x' is float[n], but was given elements of double");
  EXPECT_ERROR(sums.process(x), "takes 1 inputs and then 1 outputs, but was given 1 spans");
  EXPECT_EQ(Floats(sums.state()).item(), 7);
}

TEST(Prepare, FindsShapesFromLengths) {
  const auto scale = [](const Floats& x, const Floats& gains) {
    return std::tuple(op::Transpose(x * gains), op::ReduceMax(x, {.keepdims = 0}));
  };
  auto model = compile(trace(scale, Input<float>{"x", {"rows", "width"}}, Input<float>{"gains", {"width"}}));
  EXPECT_ERROR(model.prepare({{"rows", 4}}), "no largest value is given for 'width'");
  EXPECT_ERROR(model.prepare({{"n", 4}}), "no open size named 'n'; they have: rows, width");
  model.prepare({{"rows", 4}, {"width", 3}});
  std::vector<float> x{1, 2, 3, 4, 5, 6}, gains{1, 10};
  float largest = 0;
  // In place, though the first element that is written is not the first that is read.
  EXPECT_EQ(Executable(model).process(x, gains, x, largest), 6);
  EXPECT_THAT(x, ElementsAre(1, 3, 5, 20, 40, 60));
  EXPECT_EQ(largest, 6);
  model.process(shaped(x, {2, 3}), shaped(std::array{2.0F}, {1}), x, largest);
  EXPECT_THAT(x, ElementsAre(2, 40, 6, 80, 10, 120));
  EXPECT_THAT(model.output_shape(), ElementsAre(3, 2));
  EXPECT_ERROR(model.process(std::span(x).first(5), gains, x, largest),
               "has a multiple of 2 elements, but was given 5");
  EXPECT_ERROR(model.process(shaped(x, {2, 2}), gains, x, largest), "was given 6 elements as [2,2]");
  EXPECT_ERROR(model.process(x, gains, x, x), "would overwrite");

  auto copy = compile(trace([](const Floats& any) { return -any; }, Input<float>{"x", {Dim(), Dim()}}));
  copy.prepare({{"x[0]", 3}, {"x[1]", 3}});
  EXPECT_ERROR(copy.process(x, x), "its length does not tell its shape");
}

TEST(Prepare, FindsLimitsForSizesThatDependOnData) {
  const auto pick = [](const Floats& x, const Integers& k) {
    const Floats kept = x[x > 0], best = op::TopK(x, k).Values;
    const Floats doubled = For(x.dim(0), best, [](const Integers& i, const Floats& list) {
      return op::Concat({list, op::Cast<float>(i)[new_axis]}, {.axis = 0});
    });
    return op::Concat({kept, doubled, x[slice(k[0])], op::Unique(x).Y}, {.axis = 0});
  };
  auto model = compile(trace(pick, Input<float>{"x", {"n"}}, Integers{1}));
  model.prepare({{"n", 300}});
  std::vector<float> x(300), y(1500);
  std::iota(x.begin(), x.end(), 1);
  for (const int64_t k : {0, 300}) {
    const Floats expected = pick(Floats::borrow({300}, x), Integers{k});
    ASSERT_EQ(model.process(x, k, y), expected.size());
    EXPECT_EQ(std::vector(y.begin(), y.begin() + expected.size()), expected.to_vector());
  }
}

TEST(Prepare, FollowsSizesThroughOtherTypes) {
  const auto stretch = [](const Floats& x) {
    const Integers thirds = op::Cast<int64_t>(op::Ceil(op::Cast<float>(x.dim(0)) / 3));
    const Integers twice = op::Cast<int64_t>(op::Cast<int32_t>(x.dim(0)) * 2);
    const Floats spectrum = op::Reshape(op::DFT(x[{new_axis, all, new_axis}]), {-1});
    return op::Concat({op::Resize(x, none, Floats{2.5}), op::Expand(x[0], (thirds + twice)[new_axis]), spectrum},
                      {.axis = 0});
  };
  auto model = compile(trace(stretch, Input<float>{"x", {"n"}}));
  model.prepare({{"n", 100}});
  std::vector<float> x(100, 1), y(1000);
  for (const size_t n : {100, 97, 1})
    EXPECT_EQ(model.process(std::span(x).first(n), y), n * 5 / 2 + (n + 2) / 3 + 4 * n);
  EXPECT_THAT(model.explain(), testing::ContainsRegex("Prepared, in [0-9]{4,5} bytes"));
}

TEST(Prepare, WritesStateWholeIfALoopMayScatterWithoutEnd) {
  const auto fill = [](const Floats& table, const Integers& trips) {
    const Floats next =
        For(trips, table, [](const Integers& i, const Floats& t) { return t.with(i % 1000, t[i % 1000] + 1); });
    return ScanReturn{next, next[0]};
  };
  auto table = stream(trace(fill, Floats::zeros({1000}), Integers(0)), Floats::zeros({1000}));
  table.prepare();
  float first = 0;
  table.process(int64_t{2500}, first), table.process(int64_t{1}, first);
  EXPECT_EQ(first, 4);
}

TEST(Prepare, RefusesWhatWouldHaveToAllocate) {
  auto count_up = compile(trace([](const Integers& end) { return op::Range<int64_t>(0, end, 1); }, Integers(3)));
  EXPECT_ERROR(count_up.prepare(), "the model cannot be prepared, as a size in Range");
  const auto negate = trace([](const Floats& x) { return -x; }, Floats{1, 2});
  EXPECT_ERROR(compile(negate, {.backend = Backend::ort}).prepare(), "needs the native back end");

  const auto keep = [](const Floats& past, const Floats& x) {
    return ScanReturn{op::Concat({past, x}, {.axis = 0}), x};
  };
  auto log = stream(trace(keep, Input<float>{"past", {"t"}}, Floats{1, 2}), Floats::zeros({0}));
  log.prepare({{"t", 3}});
  std::array<float, 2> x{1, 2};
  log.process(x, x), log.process(x, x);
  EXPECT_ERROR(log.process(x, x), "the state 'past' must be float[t] of at most [3], but has the shape [4]");
  EXPECT_ERROR(log.set_state(Floats::zeros({500})), "of at most [3], but has the shape [500]");
  EXPECT_THAT(Floats(Stream(log).state()).to_vector(), ElementsAre(1, 2, 1, 2));
}

}  // namespace
}  // namespace clew
