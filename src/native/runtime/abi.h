// The C interface between generated code and its host. Generated code has no addresses baked in, throws nothing, and
// gets memory and threads only through this.
#pragma once

#include <stdint.h>  // NOLINT(modernize-deprecated-headers): this is C

// NOLINTBEGIN(modernize-use-using, performance-enum-size, modernize-avoid-c-arrays)
enum {
  CLEW_OK = 0,
  /// A function of the host failed, and the host knows why.
  CLEW_HOST_FAILED = 1,
  CLEW_STOPPED = 2,
  /// The statuses from here on stand for the program's failures, in order.
  CLEW_FIRST_FAILURE = 3,

  CLEW_MAX_DETAILS = 64,
  CLEW_MAX_RANGES = 6,
  /// Work of fewer cycles than this is not worth waking a thread for.
  CLEW_PARALLEL_WORK = 20000,
};

/// Code asks for the parts of a stream's state as for outputs, by indices from -1 down.
enum { CLEW_STATE_ELEMENTS, CLEW_JOURNAL_VALUES, CLEW_JOURNAL_POSITIONS, CLEW_STATE_PARTS };

typedef struct clew_tensor {
  void* data;
  const int64_t* shape;
} clew_tensor;

typedef struct clew_slot {
  void* data;
  int64_t bytes;
} clew_slot;

/// `ranges` holds a beginning and an end for each loop that threads may share.
typedef void (*clew_kernel)(const void* arguments, const int64_t* ranges, int64_t worker);

typedef struct clew_context clew_context;
struct clew_context {
  const void* const* constants;
  clew_slot* slots;
  int64_t workers;
  /// Once this is not 0, the call ends at the next trip of a loop. Never null.
  const volatile int32_t* stop;
  /// Random numbers depend on the call's number, and on `entropy` too unless their node has a seed.
  uint64_t call_number, entropy;

  /// Grows a slot to at least `bytes`, which is -1 if the size overflowed. Gives 0 on failure.
  int32_t (*grow)(clew_context*, clew_slot*, int64_t bytes, int32_t keeps_contents);
  /// Memory for an output of this shape, or null on failure.
  void* (*output)(clew_context*, int64_t index, const int64_t* shape);
  /// Runs a kernel over `counts[i]` trips of each of its loops.
  void (*parallel)(clew_context*, clew_kernel, const void* arguments, const int64_t* counts, int64_t loops);
  /// Runs a node that has no native code. Gives 0 on failure.
  int32_t (*external)(clew_context*, int64_t id, const clew_tensor* operands, clew_tensor* results);

  /// The values that go into a failure's message.
  int64_t details[CLEW_MAX_DETAILS];
};

typedef int32_t (*clew_entry)(clew_context*, const clew_tensor* inputs);
// NOLINTEND(modernize-use-using, performance-enum-size, modernize-avoid-c-arrays)
