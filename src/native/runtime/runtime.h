// The one host of generated code. It is freestanding C, which Clew links for itself and copies into each library.
// Whoever uses it gives it threads, memory and a place for each output.
#pragma once

#include "native/runtime/abi.h"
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
enum { CLEW_ALIGNMENT = 64, CLEW_MAX_RANK = 64 };
#define CLEW_MAX_BYTES (INT64_C(1) << 48)

// A compiled model. Each member takes 8 bytes on every target.

typedef struct clew_port {
  /// ONNX's number for the element type.
  int64_t type, rank;
  /// -1 for a size that may vary.
  const int64_t* sizes;
} clew_port;

/// Both are null if the failure only means that the code is for other inputs.
typedef struct clew_failure {
  const char* start;
  /// Each "{}" stands for a detail.
  const char* rest;
} clew_failure;

typedef struct clew_model {
  clew_entry entry;
  const void* const* constants;
  const clew_failure* failures;
  int64_t slots, is_random;
} clew_model;

// What one call at a time works in.

/// `room` may be more than the slot claims. With none, the slot points to this, so that it can be told from others.
typedef struct clew_memory {
  clew_slot slot;
  int64_t room;
} clew_memory;

/// A piece of a stream's state that code changes in place. A failed call leaves it as it was: an append counts once
/// the shape takes it in, and a scatter keeps a journal of the values that it overwrites and their positions.
typedef struct clew_state {
  clew_memory parts[CLEW_STATE_PARTS];
  int64_t type, element_bytes, rank;
  /// The slowest axis in memory.
  int64_t outermost;
  /// The length of the journal.
  int64_t saved;
  int64_t shape[CLEW_MAX_RANK], next_shape[CLEW_MAX_RANK];
} clew_state;

/// It starts as zeros.
typedef struct clew_workspace clew_workspace;
struct clew_workspace {
  /// The host sets `call_number`, and `external` if the code needs it.
  clew_context context;

  // The host sets these.
  clew_setup setup;
  /// Memory for an output of this shape, or null on failure.
  void* (*place_output)(clew_workspace*, int64_t index, const int64_t* shape);
  clew_state* states;
  int64_t state_count;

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

/// Makes room for models of this many slots, and for messages that quote two texts of this length.
CLEW_RUNTIME bool clew_prepare(clew_workspace* w, int64_t slots, int64_t longest_text);
/// The workspace has been prepared for the model, and the inputs fit its ports. `CLEW_ERROR_NOT_COMPILED` is a miss:
/// other code may take these inputs. State changes only on success.
CLEW_RUNTIME clew_status clew_run(clew_workspace* w, const clew_model* model, const clew_tensor* inputs);
/// Frees all its memory. It may be prepared again.
CLEW_RUNTIME void clew_clear(clew_workspace* w);

static inline bool clew_fits(const clew_port* port, int64_t type, int64_t rank, const int64_t* shape) {
  if (type != port->type || rank != port->rank) return false;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (port->sizes[axis] >= 0 && port->sizes[axis] != shape[axis]) return false;
  }
  return true;
}

static inline bool clew_overlap(const void* a, size_t a_bytes, const void* b, size_t b_bytes) {
  const uintptr_t first = (uintptr_t)a, second = (uintptr_t)b;
  return a_bytes > 0 && b_bytes > 0 && (first < second ? second - first < a_bytes : first - second < b_bytes);
}

// memory.c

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

/// Takes a row-major tensor of the port's type and sizes.
CLEW_RUNTIME bool clew_set_state(clew_workspace* w, clew_state* state, const clew_port* port, int64_t element_bytes,
                                 int64_t outermost, const void* data);
/// Gives a row-major copy.
CLEW_RUNTIME void clew_get_state(const clew_state* state, void* data);
/// Room for a part of this shape, with what it held. An entry of the journal counts once its position has room.
CLEW_RUNTIME void* clew_reserve_state(clew_workspace* w, clew_state* state, int64_t part, const int64_t* shape);
/// Keeps a call's changes, or takes them back.
CLEW_RUNTIME void clew_settle_state(clew_state* state, bool keeps_changes);

// messages.c

/// Sets the status, starts a message, and gives false. Each "{}" in `rest` stands for one of the numbers.
CLEW_RUNTIME bool clew_fail(clew_workspace* w, clew_status status, const char* start, const char* rest,
                            const int64_t* numbers, int64_t count);
CLEW_RUNTIME void clew_say(clew_workspace* w, const char* text);
CLEW_RUNTIME void clew_say_number(clew_workspace* w, int64_t number);

// threads.c

/// The context's `parallel`.
CLEW_RUNTIME void clew_run_in_parallel(clew_context* context, clew_kernel kernel, const void* arguments,
                                       const int64_t* counts, int64_t loops);
// NOLINTEND(modernize-use-using, modernize-avoid-c-arrays, performance-enum-size)
