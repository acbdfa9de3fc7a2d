#include "native/runtime/pool.h"

#include <immintrin.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <span>

#include "os/cpu_quota.h"
#include "os/locks.h"

namespace clew::native {
namespace {

using Task = void (*)(void* job, int64_t part);

/// A spin takes 10 to 50 ns. An idle worker gives way to other threads now and then, so that it is rarely holding a
/// part when it loses a core that they want too. It sleeps after a few milliseconds.
constexpr int kSpinsBetweenYields = 1 << 10, kSpinsBeforeSleep = 1 << 17;
/// A caller that has waited this long for a part lends its core, in case the worker has none.
constexpr int kSpinsOfACaller = 1 << 16;

/// Those of the main thread, as the caller may be pinned to one. All of them on a machine with too many to list.
cpu_set_t cores_of_the_process() {
  cpu_set_t allowed;
  if (sched_getaffinity(getpid(), sizeof allowed, &allowed) != 0) std::memset(&allowed, 0xff, sizeof allowed);
  return allowed;
}

/// Has a cache line to itself, and so has the line that is fetched with it.
class alignas(128) Worker {
 public:
  /// False if the worker is not idle.
  bool offer(Task task, void* job, int64_t part) {
    uintptr_t idle = kIdle;
    if (!state_.compare_exchange_strong(idle, state_of(job, reserved))) return false;
    task_ = task, part_ = part;
    state_ = state_of(job, offered);
    if (is_asleep_ != 0 && is_asleep_.exchange(0) != 0) is_asleep_.notify_one();
    return true;
  }

  /// Does the part that it was offered of this job, unless another thread has begun it.
  void take(void* job) {
    uintptr_t waiting = state_of(job, offered);
    if (state_ != waiting || !state_.compare_exchange_strong(waiting, state_of(job, running))) return;
    task_(job, part_);
    state_.store(kIdle, std::memory_order_release);
  }

  void wait_for(void* job) const {
    for (int64_t spins = 0; state_ == state_of(job, running); ++spins) spins < kSpinsOfACaller ? _mm_pause() : yield();
  }

  /// False if the system has no thread to give.
  bool start() {
    state_ = kIdle, is_asleep_ = 0;
    // The program's signals are for its own threads.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    // It serves all callers, so it inherits neither this one's cores nor its real-time priority.
    const cpu_set_t cores = cores_of_the_process();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof cores, &cores);
    if (const int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK; policy == SCHED_FIFO || policy == SCHED_RR) {
      pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
      pthread_attr_setschedpolicy(&attributes, SCHED_OTHER);
    }
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_t thread{};
    const bool has_started = pthread_create(&thread, &attributes, serve, this) == 0;
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return has_started;
  }

 private:
  /// Unless it is idle, the state is a job's address with one of these in its low bits.
  enum Phase : uint8_t { reserved, offered, running, phase_bits };
  static constexpr uintptr_t kIdle = 0;

  static uintptr_t state_of(void* job, Phase phase) { return reinterpret_cast<uintptr_t>(job) | phase; }
  static void yield() { sched_yield(); }

  static void* serve(void* worker) {
    pthread_setname_np(pthread_self(), "clew");
    for (Worker& self = *static_cast<Worker*>(worker);;) self.take(self.next_job());
  }

  void* next_job() {
    for (int spins = 1;; ++spins) {
      if (const uintptr_t state = state_; (state & phase_bits) == offered)
        return reinterpret_cast<void*>(state - offered);
      spins % kSpinsBetweenYields == 0 ? yield() : _mm_pause();
      if (spins < kSpinsBeforeSleep) continue;
      is_asleep_ = 1;
      if ((state_ & phase_bits) != offered) is_asleep_.wait(1);
      is_asleep_ = spins = 0;
    }
  }

  std::atomic<uintptr_t> state_ = kIdle;
  std::atomic<int> is_asleep_ = 0;
  Task task_ = nullptr;
  int64_t part_ = 0;
};

/// Its threads never end, and nothing of it is destroyed at exit.
class Pool {
 public:
  void run(Task task, void* job, int64_t parts) {
    int64_t next = 1;
    size_t asked = 0;
    for (; next < parts && (asked < count_ || grow(asked, parts)); ++asked)
      next += workers_[asked].offer(task, job, next) ? 1 : 0;
    task(job, 0);
    for (; next < parts; ++next) task(job, next);
    for (Worker& worker : std::span(workers_).first(asked)) worker.take(job);
    for (const Worker& worker : std::span(workers_).first(asked)) worker.wait_for(job);
  }

  /// A child has none of its parent's threads.
  void forget_threads() { count_ = 0; }

 private:
  /// With one caller there is then a thread for each core, or for each part if a model asks for more.
  bool grow(size_t index, int64_t parts) {
    static const int64_t cores = available_cores();
    if (index + 1 >= std::min<size_t>(std::max(cores, parts), workers_.size())) return false;
    const std::scoped_lock lock(mutex_);
    if (index == count_ && workers_[index].start()) ++count_;
    return index < count_;
  }

  std::array<Worker, CPU_SETSIZE> workers_;
  std::atomic<size_t> count_ = 0;
  os::BriefMutex mutex_;
};

constinit Pool pool;

[[gnu::constructor]] void start_anew_in_each_child() {
  pthread_atfork(nullptr, nullptr, [] { pool.forget_threads(); });
}

}  // namespace

void run_on_pool(void* /*user*/, Task task, void* job, int64_t parts) { pool.run(task, job, parts); }

int available_cores() {
  const cpu_set_t allowed = cores_of_the_process();
  const int cores = CPU_COUNT(&allowed);
  return std::min(cores, os::cpu_quota().value_or(cores));
}

}  // namespace clew::native
