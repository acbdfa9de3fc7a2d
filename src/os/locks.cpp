#include "os/locks.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <memory>

#include "os/imports.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): these are the linker's names
extern "C" {

extern void* __dso_handle;
int __real___cxa_atexit(void (*handler)(void*), void* argument, void* library);

/// Clew is linked with --wrap=__cxa_atexit, so none of its static objects is ever destroyed, nor LLVM's or ONNX's.
/// Other threads, and the program's own destructors, may use them until the process is gone.
int __wrap___cxa_atexit(void (* /*destructor*/)(void*), void* /*object*/, void* /*library*/) { return 0; }

int __real___cxa_guard_acquire(int64_t* guard);
void __real___cxa_guard_release(int64_t* guard);
void __real___cxa_guard_abort(int64_t* guard);

/// These are wrapped too. A function's static object is made under a lock, so the thread that makes it is `Busy`.
int __wrap___cxa_guard_acquire(int64_t* guard) {
  clew::os::Busy::begin();
  const int must_make = __real___cxa_guard_acquire(guard);
  if (!must_make) clew::os::Busy::end();
  return must_make;
}
void __wrap___cxa_guard_release(int64_t* guard) { __real___cxa_guard_release(guard), clew::os::Busy::end(); }
void __wrap___cxa_guard_abort(int64_t* guard) { __real___cxa_guard_abort(guard), clew::os::Busy::end(); }

/// `atexit` would come to the same end. Its handlers, such as a sanitizer's search for leaks, are meant to run.
int __wrap_atexit(void (*handler)()) {
  const auto call = [](void* function) { reinterpret_cast<void (*)()>(function)(); };
  return __real___cxa_atexit(call, reinterpret_cast<void*>(handler), static_cast<void*>(&__dso_handle));
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace clew::os {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Threads pass a gate as its readers. `fork` and `exit` close it as its writer, who comes first.
constexpr pthread_rwlock_t kOpenGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t busy_gate = kOpenGate, brief_gate = kOpenGate;

/// A process that outlasts its `exit` by this long is waiting for one of the threads that were held up.
constexpr Clock::duration kLongestExit = 2s;
std::atomic<Clock::time_point> held_up_until = Clock::time_point::max();

std::atomic<uint64_t> forks_so_far;

/// Above 0, a thread does not wait at the busy gate.
thread_local int busy_depth = 0;
thread_local bool is_inside_gate = false;

bool pass_busy_gate() {
  if (pthread_rwlock_tryrdlock(&busy_gate) == 0) return true;
  while (Clock::now() < held_up_until.load()) {
    timespec soon{};
    clock_gettime(CLOCK_MONOTONIC, &soon);
    ++soon.tv_sec;
    if (pthread_rwlock_clockrdlock(&busy_gate, CLOCK_MONOTONIC, &soon) == 0) return true;
  }
  return false;
}

void before_fork() {
  if (busy_depth++ == 0) pthread_rwlock_wrlock(&busy_gate);
  pthread_rwlock_wrlock(&brief_gate);
}

void after_fork_in_parent() {
  pthread_rwlock_unlock(&brief_gate);
  if (--busy_depth == 0) pthread_rwlock_unlock(&busy_gate);
}

void after_fork_in_child() {
  ++forks_so_far;
  brief_gate = kOpenGate;
  if (--busy_depth == 0) busy_gate = kOpenGate;
}

/// The thread that exits counts as busy from here on, so that the destructors which it runs may use Clew.
void before_exit(void* /*unused*/) {
  if (busy_depth++ > 0) return;
  pthread_rwlock_wrlock(&busy_gate);
  held_up_until = Clock::now() + kLongestExit;
}

/// Stands in for another library's `__cxa_atexit`.
int destroy_when_idle(void (*destructor)(void*), void* object, void* library) {
  using Call = std::pair<void (*)(void*), void*>;
  const auto destroy = [](void* given) {
    const std::unique_ptr<Call> call(static_cast<Call*>(given));
    before_exit(nullptr);
    call->first(call->second);
  };
  return __real___cxa_atexit(destroy, new Call(destructor, object), library);
}

/// The main thread's own objects are destroyed only by `exit`, and before even the newest static one.
struct MainThreadWatch {
  MainThreadWatch() = default;
  MainThreadWatch(const MainThreadWatch&) = delete;
  MainThreadWatch& operator=(const MainThreadWatch&) = delete;
  ~MainThreadWatch() { before_exit(nullptr); }
};

[[gnu::constructor]] void watch_the_process() {
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  guard_statics();
  if (gettid() != getpid()) return;
  thread_local const MainThreadWatch watch;
}

}  // namespace

void Busy::begin() {
  if (busy_depth++ == 0) is_inside_gate = pass_busy_gate();
}

void Busy::end() {
  if (--busy_depth == 0 && is_inside_gate) pthread_rwlock_unlock(&busy_gate);
}

void BriefMutex::lock() {
  pthread_rwlock_rdlock(&brief_gate);
  ++busy_depth;
  mutex_.lock();
}

void BriefMutex::unlock() {
  mutex_.unlock();
  --busy_depth;
  pthread_rwlock_unlock(&brief_gate);
}

void guard_statics() { __real___cxa_atexit(before_exit, nullptr, static_cast<void*>(&__dso_handle)); }

void guard_statics_of(const void* address) {
  redirect_import(address, "__cxa_atexit", reinterpret_cast<void*>(&destroy_when_idle));
  guard_statics();
}

uint64_t forks() { return forks_so_far; }

}  // namespace clew::os
