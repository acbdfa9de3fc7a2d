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

/// A pointer takes 8 bytes in these structs, so that they are laid out alike on every target.
#define CLEW_WORD __attribute__((aligned(8)))

typedef struct clew_tensor {
  CLEW_WORD void* data;
  CLEW_WORD const int64_t* shape;
} clew_tensor;

typedef struct clew_slot {
  CLEW_WORD void* data;
  CLEW_WORD int64_t bytes;
} clew_slot;

/// `room` may be more than the slot claims. With none, the slot points to this, so that it can be told from others.
typedef struct clew_memory {
  clew_slot slot;
  int64_t room;
} clew_memory;

/// Code asks for room in the parts of a stream's state as for outputs, by indices from -1 down.
enum {
  CLEW_STATE_ELEMENTS,
  /// Takes the next value of state that is written whole.
  CLEW_STATE_SPARE,
  /// The shape, and then the one that a call in progress leaves.
  CLEW_STATE_SIZES,
  CLEW_JOURNAL_VALUES,
  CLEW_JOURNAL_POSITIONS,
  CLEW_STATE_PARTS
};

/// The numbers by which code finds its way in a piece of state. Those of a ring count rows.
enum { CLEW_RING_START, CLEW_RING_PERIOD, CLEW_JOURNAL_LENGTH, CLEW_JOURNAL_ROOM, CLEW_MARKS };

/// How state lies in memory: row-major, but with one axis as the slowest. A ring's rows run along that, from its start.
typedef struct clew_layout {
  int64_t outermost;
  /// 1 for a ring, and -1 for one whose rows lie backward. Otherwise 0.
  int64_t turn;
} clew_layout;

/// A piece of a stream's state. A failed call leaves it as it was: new rows count once the shape or a ring's start
/// takes them in, and a scatter keeps a journal of the values that it overwrites and their positions.
typedef struct clew_state {
  clew_memory parts[CLEW_STATE_PARTS];
  int64_t marks[CLEW_MARKS];
  int64_t type, element_bytes, rank;
  clew_layout layout;
  /// If the call in progress leaves another shape or buffer: one more than the part that then has the elements.
  int64_t next;
} clew_state;

/// `ranges` holds a beginning and an end for each loop that threads may share.
typedef void (*clew_kernel)(const void* arguments, const int64_t* ranges, int64_t worker);

typedef struct clew_context clew_context;
/// Code for a GPU also has the calls of `gpu/abi.h`.
typedef struct clew_gpu_calls clew_gpu_calls;
struct clew_context {
  CLEW_WORD const void* const* constants;
  CLEW_WORD clew_slot* slots;
  CLEW_WORD clew_state* states;
  CLEW_WORD int64_t workers;
  /// Once this is not 0, the call ends at the next trip of a loop. Never null.
  CLEW_WORD const volatile int32_t* stop;
  /// Random numbers depend on the call's number, and on `entropy` too unless their node has a seed.
  CLEW_WORD uint64_t call_number, entropy;

  /// Grows a slot to at least `bytes`, which is -1 if the size overflowed. Gives 0 on failure.
  CLEW_WORD int32_t (*grow)(clew_context*, clew_slot*, int64_t bytes, int32_t keeps_contents);
  /// Memory for an output of this shape, or null on failure.
  CLEW_WORD void* (*output)(clew_context*, int64_t index, const int64_t* shape);
  /// Runs a kernel over `counts[i]` trips of each of its loops.
  CLEW_WORD void (*parallel)(clew_context*, clew_kernel, const void* arguments, const int64_t* counts, int64_t loops);
  /// Runs a node that has no native code. Gives 0 on failure.
  CLEW_WORD int32_t (*external)(clew_context*, int64_t id, const clew_tensor* operands, clew_tensor* results);

  CLEW_WORD const clew_gpu_calls* gpu;

  /// The values that go into a failure's message.
  int64_t details[CLEW_MAX_DETAILS];
};

typedef int32_t (*clew_entry)(clew_context*, const clew_tensor* inputs);
// NOLINTEND(modernize-use-using, performance-enum-size, modernize-avoid-c-arrays)
