// What a program that embeds a model relies on: stopping, threads, steady memory, limits and clear failures.
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "clew/stop.h"
#include "support/errors.h"
#include "support/native.h"

namespace clew::test {
namespace {

using namespace std::chrono_literals;

/// Adds 1 to `x` on each trip.
constexpr std::string_view kCounter = R"((int64 n, float[k] x) => (float[k] y) <float one = {1}, bool yes = {1}> {
  y = Loop<body = b (int64 i, bool c, float[k] s) => (bool c, float[k] t) { t = Add(s, one) }>(n, yes, x) })";

TEST(Threads, AChildProcessStartsItsOwn) {
  const Native model("(float[n] x) => (float[n] y) { y = Neg(x) }", 21, {.threads = 2});
  const Array x = ramp({1 << 20});
  const auto is_right = [&] { return model.first({x}).as<float>().back() == 1 - (1 << 20); };
  EXPECT_TRUE(is_right());
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(is_right() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(is_right());
}

TEST(Stopping, ADeadlineEndsAnEndlessLoop) {
  const Native model(kCounter);
  {
    const StopScope limit(5ms);
    EXPECT_ERROR(model({number(INT64_MAX), ramp({3})}), "the call ran past its deadline");
    EXPECT_THROW(model({number(0), ramp({3})}), Stopped);
  }
  const StopScope generous(1h);
  EXPECT_EQ(model.first({number(4), ramp({3})}), ramp({3}, 4));
}

TEST(Stopping, AnotherThreadCancelsThroughNestedScopes) {
  const Native model(kCounter);
  std::stop_source source;
  auto endless = std::async(std::launch::async, [&] {
    const StopScope outer(source.get_token()), inner(1h);
    return error_of([&] { model({number(INT64_MAX), ramp({3})}); });
  });
  std::this_thread::sleep_for(5ms);
  source.request_stop();
  EXPECT_EQ(endless.get(), "the call was cancelled");
  EXPECT_EQ(model.first({number(4), ramp({3})}), ramp({3}, 4));
}

TEST(Trust, EightThreadsShareOneModel) {
  // Operands of size 1 need a second compilation, which the threads race for.
  const Native model(R"((float[r, k] x, float[j] y) => (float[r, k] z) <int64 n = {3}, bool yes = {1}> {
    z = Loop<body = b (int64 i, bool c, float[r, k] s) => (bool c, float[r, k] t) { t = Add(s, y) }>(n, yes, x) })");
  std::vector<std::future<int>> faults;
  faults.reserve(8);
  for (int64_t thread = 0; thread < 8; ++thread) {
    faults.push_back(std::async(std::launch::async, [&, thread] {
      int wrong = 0;
      for (int64_t call = 0; call < 40; ++call) {
        const int64_t rows = call % 10 == 0 ? 500 : 1 + call, k = 30 + thread, j = call % 2 == 0 ? k : 1;
        const Array x = ramp({rows, k}, static_cast<double>(thread)), y = ramp({j}, 1), z = model.first({x, y});
        for (int64_t i = 0; i < x.size(); ++i) wrong += z.real_at(i) == x.real_at(i) + 3 * y.real_at(i % j) ? 0 : 1;
      }
      return wrong;
    }));
  }
  for (auto& count : faults) EXPECT_EQ(count.get(), 0);
}

TEST(Trust, AMillionCallsDoNotGrowMemory) {
  const Native model(kCounter);
  const std::vector<Datum> small{number(2), ramp({3})}, large{number(1), ramp({300})};
  const auto bytes_after = [&](int calls) {
    for (int i = 0; i < calls; ++i) model(i % 2 == 0 ? small : large);
    const auto heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  };
  const size_t settled = bytes_after(1000);
  EXPECT_LE(bytes_after(1'000'000), settled + 4096);
}

TEST(Trust, AFailedCallNamesItsCauseAndLeavesTheModelUsable) {
  const Native model(R"((int64[n] x, int64[k] at, int64 d, int64[2] shape) => (int64[k] y, float total) {
    picked = Gather(x, at)
    y = Div(picked, d)
    noise = RandomUniformLike<dtype = 1>(d)
    wide = Expand(noise, shape)
    s = SplitToSequence(wide)
    joined = ConcatFromSequence<axis = 0>(s)
    total = ReduceSum<keepdims = 0>(joined) })");
  const auto call = [&](int64_t at, int64_t d, int64_t rows, int64_t columns) {
    return model.first(
        {integers({3}, {10, 20, 30}), integers({2}, {0, at}), number(d), integers({2}, {rows, columns})});
  };
  const auto works = [&] { return call(-1, 5, 2, 2) == integers({2}, {2, 6}); };
  EXPECT_ERROR(call(3, 5, 2, 2), "Gather: index 3 is out of range for an axis of size 3");
  EXPECT_TRUE(works());
  EXPECT_ERROR(call(1, 0, 2, 2), "Div: integer division by zero");
  EXPECT_TRUE(works());
  EXPECT_ERROR(call(1, 5, INT64_MAX, 4), "has a negative size or is too large");
  EXPECT_TRUE(works());
  EXPECT_ERROR(call(1, 5, 2, int64_t{1} << 45), "not enough memory for a tensor of 140737488355328 bytes");
  EXPECT_TRUE(works());
}

/// Loops within loops, each of which lengthens a vector of its own.
std::string nested_loops(int depth, std::string_view step) {
  std::string body = fmt::format("t0 = {}(s0, x)", step);
  for (int i = 1; i <= depth; ++i) {
    body = fmt::format(
        "u{0} = Loop<body = b (int64 i{0}, bool c{0}, float[] s{1}) => (bool c{0}, float[] t{1}) {{ {2} }}>"
        "(n, yes, x)\n t{0} = {3}(s{0}, u{0})",
        i, i - 1, body, step);
  }
  return fmt::format("(int64 n, float[1] x, float[1] s{0}) => (float[] t{0}) <bool yes = {{1}}> {{ {1} }}", depth,
                     body);
}

TEST(Limits, NestingPastThemIsRefused) {
  EXPECT_EQ(Native(nested_loops(8, "Add")).first({number(1), ramp({1}, 1), ramp({1})}), ramp({1}, 9));
  EXPECT_EQ(Native(nested_loops(4, "Concat<axis = 0>")).first({number(1), ramp({1}), ramp({1})}).size(), 6);
  EXPECT_ERROR(Native(nested_loops(65, "Add")), "its control flow nests more than 64 deep");
  EXPECT_ERROR(Native(nested_loops(20, "Concat<axis = 0>")), "too many loops nest whose state changes in size");
}

TEST(Limits, RankPastThemIsRefused) {
  const Native model("(float x, int64[n] shape) => (float[] y) { y = Reshape(x, shape) }");
  EXPECT_EQ(model.first({ramp({}), integers({64}, std::vector<int64_t>(64, 1))}).rank(), 64);
  EXPECT_ERROR(model({ramp({}), integers({65}, std::vector<int64_t>(65, 1))}),
               "a result has 65 axes, but the limit is 64");
}

}  // namespace
}  // namespace clew::test
