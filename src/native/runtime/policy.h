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

/// A thread's floating-point mode: its rounding, what it does with subnormal numbers, and what traps.
#ifdef __x86_64__
static inline uint64_t clew_float_mode(void) {  // NOLINT(modernize-redundant-void-arg)
  const uint32_t raised_flags = 0x3f;
  return __builtin_ia32_stmxcsr() & ~raised_flags;
}
static inline void clew_set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr((uint32_t)mode); }
#else
static inline uint64_t clew_float_mode(void) { return __builtin_arm_rsr64("fpcr"); }
static inline void clew_set_float_mode(uint64_t mode) { __builtin_arm_wsr64("fpcr", mode); }
#endif

/// One run of a kernel, cut into parts along one of its loops.
typedef struct clew_job {
  clew_kernel kernel;
  const void* arguments;
  const int64_t* counts;
  int64_t loops, split, parts;
  /// The caller's, which each part takes.
  uint64_t float_mode;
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
  const int64_t parts = counts[split] < workers ? counts[split] : workers;
  const clew_job job = {kernel, arguments, counts, loops, split, parts, clew_float_mode()};
  return job;
}

static inline void clew_run_part(const clew_job* job, int64_t part) {
  int64_t ranges[2 * CLEW_MAX_RANGES] = {0};
  for (int64_t loop = 0; loop < job->loops; ++loop) ranges[2 * loop + 1] = job->counts[loop];
  ranges[2 * job->split] = job->counts[job->split] * part / job->parts;
  ranges[2 * job->split + 1] = job->counts[job->split] * (part + 1) / job->parts;
  const uint64_t own_mode = clew_float_mode();
  if (own_mode != job->float_mode) clew_set_float_mode(job->float_mode);
  job->kernel(job->arguments, ranges, part);
  if (own_mode != job->float_mode) clew_set_float_mode(own_mode);
}
// NOLINTEND(modernize-use-using, modernize-avoid-c-arrays)
