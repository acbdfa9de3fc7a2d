// What generated code for a GPU asks of the runtime. Its entry still runs on the host, and launches the kernels.
//
// A *mirror* is memory for one tensor both on the host and on the device. The runtime knows which of the two is up to
// date, and copies only when the other is wanted. Those of a stream's state have the first numbers, and then come those
// of the inputs and of the outputs.
#pragma once

#include "native/runtime/abi.h"

// NOLINTBEGIN(modernize-use-using, performance-enum-size)

enum {
  /// Its elements and its spare.
  CLEW_MIRRORS_OF_STATE = 2,
  /// OpenCL promises 1,024 bytes for a kernel's arguments, and the first is the status.
  CLEW_MAX_GPU_ARGUMENTS = 127,
};

/// The words of the device's memory in which kernels leave a failure, so that the host need not wait for each check.
enum {
  /// The host sets it while a kernel runs.
  CLEW_GPU_STOP,
  /// As an entry would give it. Once it is set, kernels do nothing.
  CLEW_GPU_STATUS,
  /// How far from the last task the first one that failed is, counting itself.
  CLEW_GPU_FAILED_TASK,
  CLEW_GPU_DETAILS,
  CLEW_GPU_STATUS_WORDS = CLEW_GPU_DETAILS + CLEW_MAX_DETAILS
};

/// A kernel's buffer is given as its number times `CLEW_USES`, plus one of these.
enum { CLEW_READS_MIRROR, CLEW_WRITES_MIRROR, CLEW_READS_CONSTANT, CLEW_USES };

/// Whose memory a mirror borrows. A result is that of a node which the host has run.
enum { CLEW_LENT_INPUT, CLEW_LENT_OUTPUT, CLEW_LENT_RESULT };

enum { CLEW_CUDA = 1, CLEW_OPENCL = 2 };

/// A model's kernels. This is followed by the bytes of each constant, or 0 if no kernel reads it; and then by texts
/// that each end in a zero: the name of each kernel, and the source of all.
typedef struct clew_gpu_code {
  int64_t device, kernels, constants, mirrors;
  /// Whether a kernel has a loop that the host may stop, and whether one has doubles.
  int64_t can_stop, has_doubles;
} clew_gpu_code;

/// It is followed by the buffers and then by the symbols, a word each.
typedef struct clew_launch {
  int64_t kernel, groups, threads, can_fail, buffers, symbols;
} clew_launch;

typedef struct clew_kernels clew_kernels;

/// Those that give an integer or a pointer give 0 on failure.
struct clew_gpu_calls {
  /// As `grow`, though the memory on either side is only taken once it is used.
  int32_t (*reserve)(clew_context*, int64_t mirror, int64_t bytes, int32_t keeps_contents);
  void (*lend)(clew_context*, int64_t mirror, void* data, int64_t bytes, int32_t lender);
  void (*swap)(clew_context*, int64_t mirror, int64_t other);
  /// The memory on the host, up to date.
  void* (*fetch)(clew_context*, int64_t mirror, int32_t writes);
  int32_t (*launch)(clew_context*, const clew_launch*);
  /// Until all kernels have run; or only if some of them may have failed.
  int32_t (*wait)(clew_context*, int32_t only_for_checks);

  // The runtime's own. Through these, a library for the CPU holds none of the code.
  int32_t (*begin)(clew_context*, const clew_kernels*);
  /// Takes the entry's status, and gives the call's.
  int32_t (*end)(clew_context*, int32_t status);
  void (*detach)(clew_context*);
};

// NOLINTEND(modernize-use-using, performance-enum-size)
