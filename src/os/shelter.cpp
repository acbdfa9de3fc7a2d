// A thread would give a deep stack too, but would deadlock in a plug-in that compiles while `dlopen` holds its lock.
#include "os/shelter.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <boost/scope/scope_exit.hpp>
#include <cfenv>
#include <exception>

#include "clew/error.h"
#include "os/locks.h"

#if __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#else
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
#endif

namespace clew::os {
namespace {

/// Only the pages that are touched take memory.
constexpr size_t kStackBytes = size_t{64} << 20, kGuardBytes = size_t{1} << 20;

struct Job {
  const std::function<void()>& work;
  std::exception_ptr error;
};

thread_local Job* current_job = nullptr;

void run_current_job() noexcept {
  [[maybe_unused]] const void* callers_stack = nullptr;
  [[maybe_unused]] size_t callers_bytes = 0;
  __sanitizer_finish_switch_fiber(nullptr, &callers_stack, &callers_bytes);
  std::fesetenv(FE_DFL_ENV);
  try {
    current_job->work();
  } catch (...) {
    current_job->error = std::current_exception();
  }
  __sanitizer_start_switch_fiber(nullptr, callers_stack, callers_bytes);
}

/// Coming back to the caller's context restores its floating-point mode.
void run_current_job_on(void* stack) {
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = stack, .ss_size = kStackBytes};
  callee.uc_link = &caller;
  makecontext(&callee, run_current_job, 0);
  [[maybe_unused]] void* sanitizer_state = nullptr;
  // AddressSanitizer prints a warning in any program that calls swapcontext.
  volatile bool has_left = false;
  getcontext(&caller);
  if (!has_left) {
    has_left = true;
    __sanitizer_start_switch_fiber(&sanitizer_state, stack, kStackBytes);
    setcontext(&callee);
  }
  __sanitizer_finish_switch_fiber(sanitizer_state, nullptr, nullptr);
}

}  // namespace

void run_sheltered(const std::function<void()>& work) {
  if (current_job) return work();
  const Busy busy;
  void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) throw Error("there is not enough memory for a stack to work on");
  const boost::scope::scope_exit unmap([&] { munmap(stack, kStackBytes); });
  mprotect(stack, kGuardBytes, PROT_NONE);

  Job job{work};
  current_job = &job;
  run_current_job_on(stack);
  current_job = nullptr;
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace clew::os
