// How a kernel's work is shared among the host's threads.
#include "native/runtime/runtime.h"

/// One run of a kernel, cut into parts along one of its loops.
typedef struct job {
  clew_kernel kernel;
  const void* arguments;
  const int64_t* counts;
  int64_t loops, split, parts;
  /// The caller's, which each part takes.
  uint64_t float_mode;
} job;

static void run_part(void* shared, int64_t part) {
  const job* job = shared;
  int64_t ranges[2 * CLEW_MAX_RANGES] = {0};
  for (int64_t loop = 0; loop < job->loops; ++loop) ranges[2 * loop + 1] = job->counts[loop];
  ranges[2 * job->split] = job->counts[job->split] * part / job->parts;
  ranges[2 * job->split + 1] = job->counts[job->split] * (part + 1) / job->parts;
  const uint64_t own_mode = clew_float_mode();
  if (own_mode != job->float_mode) clew_set_float_mode(job->float_mode);
  job->kernel(job->arguments, ranges, part);
  if (own_mode != job->float_mode) clew_set_float_mode(own_mode);
}

/// Cuts the outermost loop that divides about evenly, or else the longest.
void clew_run_in_parallel(clew_context* context, clew_kernel kernel, const void* arguments, const int64_t* counts,
                          int64_t loops) {
  const int64_t workers = context->workers;
  int64_t split = 0;
  for (int64_t loop = 0; loop < loops; ++loop) {
    const bool is_even = counts[loop] % workers == 0 || counts[loop] >= 8 * workers;
    if (is_even || counts[loop] > counts[split]) split = loop;
    if (is_even) break;
  }
  job job = {kernel,           arguments, counts, loops, split, counts[split] < workers ? counts[split] : workers,
             clew_float_mode()};
  const clew_setup* setup = &((clew_workspace*)context)->setup;
  if (job.parts > 1) setup->parallel_for(setup->user, run_part, &job, job.parts);
  if (job.parts == 1) run_part(&job, 0);
}
