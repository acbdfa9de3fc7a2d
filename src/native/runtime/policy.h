// How work is shared among threads and how memory grows. It is C, as ahead-of-time libraries use it too.
#pragma once

#include "native/runtime/abi.h"

// NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays)
enum { CLEW_ALIGNMENT = 64 };
#define CLEW_MAX_BYTES (INT64_C(1) << 48)

/// What a slot that needs `bytes` grows to. Doubling keeps the cost of appending linear; the same goes for tensors
/// that grow a little on each trip.
static inline int64_t clew_capacity(const clew_slot* slot, int64_t bytes, int32_t keeps_contents) {
  const int64_t ample = slot->bytes + (keeps_contents ? slot->bytes : slot->bytes / 4);
  return ((bytes > ample ? bytes : ample) + CLEW_ALIGNMENT - 1) / CLEW_ALIGNMENT * CLEW_ALIGNMENT;
}

/// One run of a kernel, cut into parts along one of its loops.
typedef struct clew_job {
  clew_kernel kernel;
  const void* arguments;
  const int64_t* counts;
  int64_t loops, split, parts;
} clew_job;

/// Cuts the outermost loop that divides about evenly, or else the longest.
static inline clew_job clew_share(clew_kernel kernel, const void* arguments, const int64_t* counts, int64_t loops,
                                  int64_t workers) {
  int64_t split = 0;
  for (int64_t loop = 0; loop < loops; ++loop) {
    const int is_even = counts[loop] % workers == 0 || counts[loop] >= 8 * workers;
    if (is_even || counts[loop] > counts[split]) split = loop;
    if (is_even) break;
  }
  const clew_job job = {kernel, arguments, counts, loops, split, counts[split] < workers ? counts[split] : workers};
  return job;
}

static inline void clew_run_part(const clew_job* job, int64_t part) {
  int64_t ranges[2 * CLEW_MAX_RANGES] = {0};
  for (int64_t loop = 0; loop < job->loops; ++loop) ranges[2 * loop + 1] = job->counts[loop];
  ranges[2 * job->split] = job->counts[job->split] * part / job->parts;
  ranges[2 * job->split + 1] = job->counts[job->split] * (part + 1) / job->parts;
  job->kernel(job->arguments, ranges, part);
}
// NOLINTEND(modernize-use-using, modernize-avoid-c-arrays)
