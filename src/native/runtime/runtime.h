// The one host of generated code. It is freestanding C, which Clew links for itself and copies into each library.
// Whoever uses it gives it threads, memory and a place for each output.
#pragma once

#include "native/runtime/gpu/abi.h"
#include "native/runtime/interface.h"

// A library defines this as `static inline`, to keep its copy to itself.
#ifndef CLEW_RUNTIME
#ifdef __cplusplus
#define CLEW_RUNTIME extern "C"
#else
#define CLEW_RUNTIME
#endif
#endif

// NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays, performance-enum-size)
enum { CLEW_ALIGNMENT = 64, CLEW_MAX_RANK = 64, CLEW_ELEMENTS_SHOWN = 6 };
#define CLEW_MAX_BYTES (sizeof(void*) < 8 ? INT32_MAX - CLEW_ALIGNMENT : INT64_C(1) << 48)

// A compiled model

typedef struct clew_port {
  /// ONNX's number for the element type.
  int64_t type, rank;
  /// -1 for a size that may vary.
  const int64_t* sizes;
  /// The largest value of each size. Null if there are no limits.
  const int64_t* most;
} clew_port;

/// What code expects of a piece of state. The port is null if it takes that as a plain input.
typedef struct clew_carry {
  const clew_port* port;
  clew_layout layout;
} clew_carry;

/// Both are null if the failure only means that the code is for other inputs.
typedef struct clew_failure {
  const char* start;
  /// Each "{}" stands for a detail. So do "{i}", "{u}", "{b}", "{f}" and "{d}", for the bits of an integer, an unsigned
  /// one, a bool, a float and a double. A capital stands for a tensor: its size, and then `CLEW_ELEMENTS_SHOWN` such
  /// details. "{{}" is a brace.
  const char* rest;
} clew_failure;

typedef struct clew_model {
  clew_entry entry;
  const void* const* constants;
  const clew_failure* failures;
  const clew_carry* carries;
  int64_t slots, is_random;
  /// If it is for a GPU: its kernels as they were compiled, and as the host has loaded them.
  const struct clew_gpu_code* gpu_code;
  struct clew_kernels* kernels;
} clew_model;

// What one call at a time works in.

/// It starts as zeros.
typedef struct clew_workspace clew_workspace;
struct clew_workspace {
  /// The host sets `states` and `call_number`, and `external` if the code needs it.
  clew_context context;

  // The host sets these.
  clew_setup setup;
  /// Memory for an output of this shape, or null on failure.
  void* (*place_output)(clew_workspace*, int64_t index, const int64_t* shape);
  int64_t state_count;
  /// Whether it is an error to need more memory than there is already.
  bool is_fixed;
  /// The carries that the state is known to suit, if any. The host clears this before their model goes.
  const clew_carry* suited;

  // How the last call ended.
  clew_status status;
  char *message, *message_end;

  // The runtime's own. `tables` holds the slots' memory, the slots as the code sees them, and the message.
  clew_memory tables;
  clew_memory* slots;
  int64_t slot_count, message_bytes;
  /// All the memory that has been allocated for it.
  int64_t bytes;
};

// run.c

/// The memory that `clew_prepare` takes.
CLEW_RUNTIME int64_t clew_bytes_to_prepare(int64_t slots, int64_t longest_text);
/// Makes room for models of this many slots, and for messages that quote two texts of this length.
CLEW_RUNTIME bool clew_prepare(clew_workspace* w, int64_t slots, int64_t longest_text);
/// The workspace has been prepared for the model, and the inputs but for resident state fit its ports.
/// `CLEW_ERROR_NOT_COMPILED` is a miss: other code may take these inputs. State changes only on success.
CLEW_RUNTIME clew_status clew_run(clew_workspace* w, const clew_model* model, const clew_tensor* inputs);
/// Frees all its memory. It may be prepared again.
CLEW_RUNTIME void clew_clear(clew_workspace* w);

static inline bool clew_fits(const clew_port* port, int64_t type, int64_t rank, const int64_t* shape) {
  if (type != port->type || rank != port->rank) return false;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (port->sizes[axis] >= 0 && port->sizes[axis] != shape[axis]) return false;
    if (port->most && shape[axis] > port->most[axis]) return false;
  }
  return true;
}

static inline bool clew_overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const uintptr_t first = (uintptr_t)a, second = (uintptr_t)b;
  return a_bytes > 0 && b_bytes > 0 && (first < second ? second - first < a_bytes : first - second < b_bytes);
}

// memory.c

static inline int64_t clew_aligned(int64_t bytes) { return (bytes + CLEW_ALIGNMENT - 1) & -(int64_t)CLEW_ALIGNMENT; }

/// -1 if a size is negative or the tensor too large.
CLEW_RUNTIME int64_t clew_count_elements(const int64_t* shape, int64_t rank);
CLEW_RUNTIME void* clew_allocate(const clew_setup* setup, int64_t bytes);
CLEW_RUNTIME void clew_release(const clew_setup* setup, void* memory);
/// Has the slot claim at least `bytes`, which is negative if the size overflowed.
CLEW_RUNTIME bool clew_grow(clew_workspace* w, clew_memory* memory, int64_t bytes, bool keeps_contents);
CLEW_RUNTIME void clew_empty(clew_workspace* w, clew_memory* memory);
/// Frees the large slots that calls have used little of since the last time. The others then claim no room, so that
/// the code asks again and shows what it needs.
CLEW_RUNTIME void clew_trim(clew_workspace* w);

// state.c

static inline int64_t* clew_shape_of(const clew_state* state) {
  return (int64_t*)state->parts[CLEW_STATE_SIZES].slot.data;
}

static inline bool clew_has_same_order(clew_layout a, clew_layout b) {
  return a.outermost == b.outermost && (a.turn < 0) == (b.turn < 0);
}

/// Takes a row-major tensor of the port's type and sizes, or null for zeros, and keeps to the state's layout.
CLEW_RUNTIME bool clew_set_state(clew_workspace* w, clew_state* state, const clew_port* port, int64_t element_bytes,
                                 const void* data);
/// Gives a row-major copy.
CLEW_RUNTIME bool clew_get_state(clew_workspace* w, const clew_state* state, void* data);
/// Lays the state out as the model expects. If it cannot, sets the status.
CLEW_RUNTIME bool clew_suit_state(clew_workspace* w, const clew_model* model);
/// Room for a part of this shape. All but the spare keep what they held.
CLEW_RUNTIME void* clew_reserve_state(clew_workspace* w, clew_state* state, int64_t part, const int64_t* shape);
/// Keeps a call's changes, or takes them back.
CLEW_RUNTIME void clew_settle_state(clew_workspace* w, bool keeps_changes);

// messages.c

/// Sets the status, starts a message, and gives false. Each "{}" in `rest` stands for one of the numbers.
CLEW_RUNTIME bool clew_fail(clew_workspace* w, clew_status status, const char* start, const char* rest,
                            const int64_t* numbers, int64_t count);
CLEW_RUNTIME void clew_say(clew_workspace* w, const char* text);
CLEW_RUNTIME void clew_say_number(clew_workspace* w, int64_t number);

// system.c

/// Null if there is no memory, or no allocator.
CLEW_RUNTIME void* clew_system_allocate(size_t bytes);
CLEW_RUNTIME void clew_system_release(void* memory);
/// Leaves the number alone if the system has no source.
CLEW_RUNTIME void clew_system_entropy(uint64_t* number);
/// A thread's floating-point mode: its rounding, what it does with subnormal numbers, and what traps.
CLEW_RUNTIME uint64_t clew_float_mode(void);
CLEW_RUNTIME void clew_set_float_mode(uint64_t mode);

// threads.c

/// The context's `parallel`.
CLEW_RUNTIME void clew_run_in_parallel(clew_context* context, clew_kernel kernel, const void* arguments,
                                       const int64_t* counts, int64_t loops);
// NOLINTEND(modernize-use-using, modernize-avoid-c-arrays, performance-enum-size)
