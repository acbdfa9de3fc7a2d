// The threads that all calls share.
#include "native/runtime/pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <future>
#include <latch>
#include <thread>

#include "host/children.h"
#include "support/allocations.h"

namespace clew::test {
namespace {

template <class Task>
void share(int64_t parts, const Task& task) {
  // The pool takes a job's address for its name.
  const Task* job = &task;
  const auto run = [](void* shared, int64_t part) { (**static_cast<const Task**>(shared))(part); };
  native::run_on_pool(nullptr, run, static_cast<void*>(&job), parts);
}

/// Ends only if another thread takes the second part.
bool runs_two_parts_at_once() {
  std::latch both(2);
  share(2, [&](int64_t /*part*/) { both.arrive_and_wait(); });
  return true;
}

TEST(Pool, RunsEachPartOnceForCallersAtTheSameTime) {
  std::vector<std::future<int>> faults;
  for (const int64_t parts : {2, 2, 3, 5}) {
    faults.push_back(std::async(std::launch::async, [parts] {
      std::vector<int> runs(parts);
      int wrong = 0;
      for (int round = 1; round <= 20'000; ++round) {
        share(parts, [&](int64_t part) { ++runs[part]; });
        wrong += std::ranges::count(runs, round) == parts ? 0 : 1;
      }
      return wrong;
    }));
  }
  for (auto& count : faults) EXPECT_EQ(count.get(), 0);
}

TEST(Pool, WakesItsThreadsAndStartsThemAgainInAChild) {
  EXPECT_TRUE(holds_in_child([] {
    runs_two_parts_at_once();
    usleep(100'000);
    return runs_two_parts_at_once() && holds_in_child(runs_two_parts_at_once);
  }));
}

TEST(Pool, ServesAllCallersWithTheSameThreads) {
  EXPECT_TRUE(holds_in_child([] {
    const auto threads = [] { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")); };
    const int cores = std::max(native::available_cores(), 2), callers = 2 * cores;
    std::latch have_called(callers), counted(1);
    std::vector<std::jthread> all(callers);
    for (std::jthread& caller : all)
      caller = std::jthread([&] { share(2, [](int64_t /*part*/) {}), have_called.count_down(), counted.wait(); });
    have_called.wait();
    const auto count = threads();
    counted.count_down();
    return count <= callers + cores;
  }));
}

TEST(Pool, ThreadsAreNotPinnedByTheCallerThatStartsThem) {
  EXPECT_TRUE(holds_in_child([] {
    const auto own_cores = [] {
      cpu_set_t cores;
      sched_getaffinity(0, sizeof cores, &cores);
      return CPU_COUNT(&cores);
    };
    std::array<int, 2> cores_of_part{};
    std::jthread([&] {
      cpu_set_t one{};
      CPU_SET(sched_getcpu(), &one);
      sched_setaffinity(0, sizeof one, &one);
      std::latch both(2);
      share(2, [&](int64_t part) { cores_of_part[part] = own_cores(), both.arrive_and_wait(); });
    }).join();
    return cores_of_part == std::array{1, own_cores()};
  }));
}

TEST(Pool, AllocatesNothingOnceItHasStarted) {
  const auto calls = [] {
    for (int round = 0; round < 1000; ++round) share(2, [](int64_t /*part*/) {});
  };
  calls();
  EXPECT_EQ(count_allocations(calls), 0);
}

}  // namespace
}  // namespace clew::test
