#include "native/runtime/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <climits>

#include "native/runtime/policy.h"
#include "os/cpu_quota.h"

namespace clew::native {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// A team waits for its slowest thread. If other programs hold the cores, that costs a time slice for each kernel, so
/// a caller that has waited so long works alone for a while: longer each time, unless the team has done well since.
class Patience {
 public:
  bool works_alone(Clock::time_point now) const { return now < alone_until_; }

  void record(Clock::time_point start, Clock::duration own_part, int64_t parts) {
    const Clock::time_point end = Clock::now();
    const Clock::duration lost = end - start - parts * own_part;
    if (lost < 1ms) {
      penalty_ -= std::min(penalty_, own_part);
      return;
    }
    // One stall may be chance.
    alone_until_ = end + penalty_;
    penalty_ = std::min<Clock::duration>(2 * (penalty_ + lost), 200ms);
  }

 private:
  Clock::time_point alone_until_;
  Clock::duration penalty_{};
};

/// A child has none of its parent's threads and would wait for them, so they end before a fork and start again after.
[[gnu::constructor]] void end_team_before_each_fork() {
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);
}

}  // namespace

void run_in_parallel(clew_context* context, clew_kernel kernel, const void* arguments, const int64_t* counts,
                     int64_t loops) {
  thread_local Patience patience;
  const Clock::time_point start = Clock::now();
  const clew_job job = clew_share(kernel, arguments, counts, loops, patience.works_alone(start) ? 1 : context->workers);
  if (job.parts <= 1) {
    if (job.parts == 1) clew_run_part(&job, 0);
    return;
  }
  Clock::duration own_part{};
  // The team keeps its size, as OpenMP ends the threads that a smaller one leaves out.
#pragma omp parallel for num_threads(context->workers) schedule(static, 1)
  for (int64_t part = 0; part < job.parts; ++part) {
    const Clock::time_point begin = part == 0 ? Clock::now() : start;
    clew_run_part(&job, part);
    if (part == 0) own_part = Clock::now() - begin;
  }
  patience.record(start, own_part, job.parts);
}

int available_cores() { return std::min(omp_get_num_procs(), os::cpu_quota().value_or(INT_MAX)); }

}  // namespace clew::native
