// Living in another program's process: fork, exit, small stacks, floating-point modes and CPU quotas.
#include <sys/mman.h>
#include <xmmintrin.h>

#include <bit>
#include <boost/container_hash/hash.hpp>
#include <boost/scope/scope_exit.hpp>
#include <cfenv>
#include <fstream>
#include <set>
#include <thread>

#include "clew/clew.h"
#include "clew/library.h"
#include "clew/stop.h"
#include "clew/stream.h"
#include "formats/files.h"
#include "host/children.h"
#include "os/cpu_quota.h"
#include "support/errors.h"
#include "support/folder.h"
#include "support/models.h"

namespace clew::test {
namespace {

using Floats = Tensor<float>;

/// Each job does what it is named after, again and again, and says whether the result is right.
class Jobs {
 public:
  using Job = std::function<bool(int round)>;

  std::vector<Job> all() const {
    return {
        [](int round) { return op::LeakyRelu(Floats{-1}, {.alpha = static_cast<float>(round)}).item() == -round; },
        [](int round) { return execute(twice, Floats::full({2 + round % 999}, 1)).at({1}) == 2; },
        [](int round) {
          return compile(trace([&](const Floats& x) { return x + round; }, Floats{1}))({1}).item() == round + 1;
        },
        [](int round) { return Type::tensor(DType::int8, {round % 999}).dims()[0].size == round % 999; },
        [](int /*round*/) {
          return Model::parse(model_source("(float x) => (float y) { y = Neg(x) }")).inputs().size() == 1;
        },
        [this](int /*round*/) { return doubled_(Floats::full({1 << 16}, 3)).at({9}) == 6; },
        [this](int /*round*/) { return on_ort_(Floats::full({1 << 18}, 3)).at({9}) == 6; },
        // There are more ranks than variants that are kept, so this goes on compiling.
        [this](int round) {
          return spread_(Floats{5}, Tensor<int64_t>::full({1}, 0), ones(1 + round % 20)).item() == 5;
        },
    };
  }

 private:
  static Floats twice(const Floats& x) { return x + x; }
  static Floats ones(int rank) { return Floats::full(Shape(rank, 1), 1); }
  static Floats spread(const Floats& x, const Tensor<int64_t>& axes, const Floats& y) {
    return op::Unsqueeze(x, axes) * y;
  }

  using Unary = Compiled<Floats(Floats)>;
  Unary doubled_ = compile(trace(twice, Input<float>{"x", {"n"}}), {.threads = 2});
  Unary on_ort_ = compile(trace(twice, Input<float>{"x", {"n"}}), {.backend = Backend::ort, .threads = 2});
  Compiled<Floats(Floats, Tensor<int64_t>, Floats)> spread_ =
      compile(trace(spread, Input<float>{"x", {1}}, Input<int64_t>{"axes", {1}}, Input<float>{"y"}));
};

std::vector<std::jthread> keep_doing(const std::vector<Jobs::Job>& jobs) {
  std::vector<std::jthread> threads;
  threads.reserve(jobs.size());
  for (const Jobs::Job& job : jobs) {
    threads.emplace_back([job](const std::stop_token& stop) {
      for (int round = 0; !stop.stop_requested(); ++round) EXPECT_TRUE(job(round));
    });
  }
  return threads;
}

TEST(Fork, AChildInheritsNoLock) {
  const Jobs jobs;
  const auto threads = keep_doing(jobs.all());
  for (int child = 0; child < 10; ++child) {
    usleep(10'000);
    ASSERT_TRUE(
        holds_in_child([&] { return std::ranges::all_of(jobs.all(), [&](auto& job) { return job(5000 + child); }); }));
  }
}

TEST(Fork, AChildMayUseAndFreeWhatOrtWasBusyWith) {
  const Floats x = Floats::full({1 << 17}, 3);
  for (const int threads : {1, 3}) {
    std::optional doubled =
        compile(trace([](const Floats& x) { return x + x; }, x), {.backend = Backend::ort, .threads = threads});
    std::optional<Floats> inherited = (*doubled)(x);
    const auto is_right = [&](int /*round*/) { return (*doubled)(x).at({9}) == 6; };
    const auto callers = keep_doing({is_right, is_right});
    for (int child = 0; child < 50; ++child) {
      ASSERT_TRUE(holds_in_child([&] {
        inherited.reset();
        const bool is_usable = child % 2 == 0 || is_right(0);
        doubled.reset();
        return is_usable;
      }));
    }
  }
}

TEST(Fork, DoesNotWaitForACallThatHadToCompile) {
  const auto count =
      compile(trace([](const Tensor<int64_t>& trips,
                       const Floats& x) { return For(trips, x, [](const Floats& sum) { return sum + 1; }); },
                    Input<int64_t>{"trips", {}}, Input<float>{"x"}));
  const std::jthread endless([&](const std::stop_token& stop) {
    const StopScope scope(stop);
    EXPECT_THROW(count(INT64_MAX, Floats{0}), Stopped);
  });
  while (count.explain().find("first call") != std::string::npos) std::this_thread::yield();
  EXPECT_TRUE(holds_in_child([&] { return count(3, Floats{{0}}).item() == 3; }));
}

void expect_own_random_numbers(const std::string& node, const CompileOptions& options) {
  SCOPED_TRACE(node);
  const auto draw = compile(
      Model::parse(
          model_source("(float[64] x) => (float[64] y) <float half = {0.5}, bool yes = {1}> { y = " + node + " }")),
      options);
  const auto next = [&] { return boost::hash_value(Floats(draw(Floats::full({64}, 0.5))).to_vector()); };
  constexpr size_t children = 3, bytes = children * sizeof(size_t);
  auto* drawn = static_cast<size_t*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::set<size_t> numbers{next()};
  for (size_t i = 0; i < children; ++i) EXPECT_TRUE(holds_in_child([&] { return (drawn[i] = next()) != 0; }));
  numbers.insert(drawn, drawn + children);
  numbers.insert(next());
  EXPECT_EQ(numbers.size(), children + 2);
  munmap(drawn, bytes);
}

TEST(Fork, EachProcessDrawsItsOwnRandomNumbers) {
  for (const char* node :
       {"RandomUniform<shape = [64]>()", "RandomNormalLike(x)", "Bernoulli(x)", "Dropout(x, half, yes)"}) {
    expect_own_random_numbers(node, {});
    for (const int threads : {1, 2}) expect_own_random_numbers(node, {.backend = Backend::ort, .threads = threads});
  }
}

/// Each runs in a new process, in which nothing has been set up yet.
class ExitDeathTest : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

/// Gives threads the time to trip over what has been destroyed.
void linger_at_exit() {
  alarm(120);
  std::ignore = std::atexit([] { usleep(100'000); });
}

[[noreturn]] void exit_now(bool from_main_thread) {
  if (!from_main_thread) std::thread([] { std::exit(0); }).join();
  std::exit(0);
}

[[noreturn]] void exit_among_threads(bool from_main_thread) {
  linger_at_exit();
  static const Jobs& jobs = *new Jobs;
  for (std::jthread& thread : keep_doing(jobs.all())) thread.detach();
  usleep(300'000);
  exit_now(from_main_thread);
}

TEST_F(ExitDeathTest, WhileThreadsRunAndCompile) {
  EXPECT_EXIT(exit_among_threads(true), testing::ExitedWithCode(0), "");
  EXPECT_EXIT(exit_among_threads(false), testing::ExitedWithCode(0), "");
}

[[noreturn]] void exit_in_first_compilation(int microseconds, bool from_main_thread) {
  linger_at_exit();
  setenv("CLEW_CACHE_DIR", "", 1);
  std::thread([] {
    for (int i = 0;; ++i) op::LeakyRelu(Floats{1}, {.alpha = static_cast<float>(i)});
  }).detach();
  usleep(microseconds);
  exit_now(from_main_thread);
}

TEST_F(ExitDeathTest, DuringTheFirstCompilation) {
  for (const int microseconds : {1000, 10'000, 30'000, 60'000}) {
    for (const bool from_main_thread : {true, false})
      EXPECT_EXIT(exit_in_first_compilation(microseconds, from_main_thread), testing::ExitedWithCode(0), "");
  }
}

/// LLVM makes its static objects only once this has done much other work.
[[noreturn]] void exit_in_late_compilation() {
  for (int i = 0; i < 100; ++i) Model::parse(model_source("(float x) => (float y) { y = Neg(x) }"));
  exit_in_first_compilation(100'000, false);
}

TEST_F(ExitDeathTest, WhenCompilingBeganLate) {
  for (int round = 0; round < 3; ++round) EXPECT_EXIT(exit_in_late_compilation(), testing::ExitedWithCode(0), "");
}

[[noreturn]] void exit_and_go_on_calling() {
  alarm(120);
  static const auto is_right = [] {
    return execute([](const Floats& x) { return -x; }, Floats{1}).item() == -1 && op::Abs(Floats{-2}).item() == 2;
  };
  // This program is linked as Clew is, so its own static objects are not destroyed either.
  static std::jthread joined_at_exit;
  std::ignore = std::atexit([] { joined_at_exit = {}; });
  std::ignore = std::atexit([] { is_right() ? void() : _exit(1); });
  is_right();
  joined_at_exit = std::jthread([](const std::stop_token& stop) {
    while (!stop.stop_requested()) is_right() ? void() : _exit(2);
  });
  std::exit(0);
}

TEST_F(ExitDeathTest, DestructorsMayCallModelsAndJoinThreadsThatDo) {
  EXPECT_EXIT(exit_and_go_on_calling(), testing::ExitedWithCode(0), "");
}

TEST(SmallStack, SufficesFromTracingToCompilingAgain) {
  const Folder folder;
  const auto chain = [](Floats x, const Floats& y) {
    for (int i = 0; i < 1000; ++i) x = x * x + x;
    return x + y;
  };
  on_small_stack([&] {
    trace(chain, Input<float>{"x", {"n"}}, Input<float>{"y", {"m"}}).save(folder / "chain.onnx");
    const Model model = load(folder / "chain.onnx");
    const auto code = compile(model);
    EXPECT_EQ(Floats(code(Floats{0, -1}, Floats{3, 4})).to_vector(), std::vector<float>({3, 4}));
    EXPECT_EQ(Floats(code(Floats{0, -1}, Floats{5})).to_vector(), std::vector<float>({5, 5}));
    EXPECT_THAT(code.explain(), testing::HasSubstr("Compiled again"));
    EXPECT_EQ(Floats(Stream(model, {})(Floats{0}, Floats{7})).item(), 7);
    EXPECT_EQ(Floats(compile(model, plain_ort)(Floats{0}, Floats{7})).item(), 7);
    EXPECT_TRUE(std::filesystem::exists(compile_library(model, folder / "chain").library));
  });
}

TEST(SmallStack, SufficesForDeepBodies) {
  std::string body = "y0 = Neg(x)";
  for (int i = 1; i <= 60; ++i) {
    body =
        fmt::format("y{0} = If(c) <then_branch = a () => (float y{1}) {{ {2} }}, else_branch = b () => (float x) {{}}>",
                    i, i - 1, body);
  }
  const Folder folder;
  on_small_stack([&] {
    Model::parse(model_source("(bool c, float x) => (float y60) {" + body + "}")).save(folder / "deep.onnx");
    const Model model = load(folder / "deep.onnx");
    EXPECT_THAT(model.text(), testing::HasSubstr("Neg"));
    EXPECT_EQ(Floats(model(Tensor<bool>(true), Floats(2))).item(), -2);
  });
}

/// Flushes subnormal numbers to zero and rounds upward, while it lives.
auto odd_float_mode() {
  const unsigned before = _mm_getcsr();
  _mm_setcsr(before | 0x8040);
  std::fesetround(FE_UPWARD);
  return boost::scope::scope_exit([before] {
    std::fesetround(FE_TONEAREST);
    _mm_setcsr(before);
  });
}

std::set<uint32_t> bits_in(const Floats& x) {
  std::set<uint32_t> bits;
  for (const float value : x.values()) bits.insert(std::bit_cast<uint32_t>(value));
  return bits;
}

TEST(FloatMode, WorkersTakeTheCallers) {
  const Floats tiny = Floats::full({1 << 18}, 0x1p-100), one = Floats::full({1 << 18}, 1), factor = 0x1p-40;
  const auto step = compile(trace([](const Floats& x, const Floats& y,
                                     const Floats& by) { return std::pair(x * by, op::Exp(x) * 0 + y + by); },
                                  tiny, one, factor),
                            {.threads = 3});
  ASSERT_THAT(step.explain(), testing::HasSubstr("threaded"));
  for (int round = 0; round < 3; ++round) {
    const auto [kept, nearest] = step(tiny, one, factor);
    EXPECT_EQ(bits_in(kept), std::set{0x200U});
    EXPECT_EQ(bits_in(nearest), std::set{0x3f800000U});
    const auto mode = odd_float_mode();
    const auto [flushed, upward] = step(tiny, one, factor);
    EXPECT_EQ(bits_in(flushed), std::set{0U});
    EXPECT_EQ(bits_in(upward), std::set{0x3f800001U});
  }
}

TEST(FloatMode, OrtIgnoresTheCallersOnAnyNumberOfThreads) {
  const Floats tiny = Floats::full({1 << 18}, 0x1p-100), factor = 0x1p-40;
  const auto model = trace([](const Floats& x, const Floats& by) { return x * by; }, tiny, factor);
  for (const int threads : {1, 3}) {
    const auto scale = compile(model, {.backend = Backend::ort, .threads = threads});
    const auto mode = odd_float_mode();
    const unsigned before = _mm_getcsr();
    EXPECT_EQ(bits_in(scale(tiny, factor)), std::set{0x200U});
    EXPECT_EQ(_mm_getcsr() | 0x3f, before | 0x3f);
  }
}

TEST(FloatMode, DoesNotAffectWhatIsCompiledOrSaved) {
  const Floats weights = Floats::full({64}, 0x1p-100), zeros = Floats::zeros({64});
  const auto folded = [&](const Floats& x) { return x + weights * 0x1p-40 + Floats(0x1p-100) * 0x1p-41; };
  const auto model = trace(folded, zeros);
  const Folder folder;
  const auto code = std::invoke([&] {
    const auto mode = odd_float_mode();
    const unsigned before = _mm_getcsr();
    model.save(folder / "odd.onnx");
    auto compiled = compile(model);
    EXPECT_EQ(_mm_getcsr() | 0x3f, before | 0x3f);
    return compiled;
  });
  EXPECT_EQ(bits_in(code(zeros)), std::set{0x300U});
  model.save(folder / "usual.onnx");
  EXPECT_EQ(formats::read_file(folder / "odd.onnx").bytes, formats::read_file(folder / "usual.onnx").bytes);
}

std::optional<int> quota_with(const std::map<std::string, std::string>& files) {
  const Folder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  return os::cpu_quota(root.path());
}

TEST(CpuQuota, IsTheLeastOfAGroupAndThoseAbove) {
  const auto quota = [](const char* pod, const char* own) {
    return quota_with(
        {{"proc/self/cgroup", "0::/pod/own"},
         {"proc/self/mountinfo", "2 1 0:3 / /proc rw - proc proc rw\n3 1 0:4 / /cg rw shared:4 - cgroup2 none rw"},
         {"cg/pod/cpu.max", pod},
         {"cg/pod/own/cpu.max", own},
         {"cg/other/cpu.max", "100000 100000"}});
  };
  EXPECT_EQ(quota("max 100000", "max 100000"), std::nullopt);
  EXPECT_EQ(quota("max 100000", "250000 100000"), 2);
  EXPECT_EQ(quota("150000 50000", "800000 100000"), 3);
  EXPECT_EQ(quota("max 100000", "20000 100000"), 1);
  EXPECT_EQ(quota_with({}), std::nullopt);
}

TEST(CpuQuota, IsFoundInAContainerOfVersion1) {
  const auto quota = [](const char* time) {
    return quota_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/a1\n0::/"},
                       {"proc/self/mountinfo", "3 1 0:4 /docker/a1 /cg/cpu ro - cgroup cgroup rw,cpu,cpuacct"},
                       {"cg/cpu/cpu.cfs_quota_us", time},
                       {"cg/cpu/cpu.cfs_period_us", "100000"}});
  };
  EXPECT_EQ(quota("400000"), 4);
  EXPECT_EQ(quota("-1"), std::nullopt);
}

}  // namespace
}  // namespace clew::test
