// Calls a model that tables describe, on the host's own memory: it checks inputs, picks a variant and places outputs.
#pragma once

#include "native/runtime/tables.h"

// NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays)
typedef struct clew_result {
  // The host sets these. With no buffer, the elements stay in the caller's memory until its next call.
  void* buffer;
  size_t buffer_bytes;
  int64_t* shape;

  void* data;
  int64_t elements;
  /// The second keeps the last call's result while that is an input of this one.
  clew_memory memory[2];
} clew_result;

typedef struct clew_caller {
  clew_workspace work;
  const clew_tables* tables;
  /// The host picks it.
  const clew_processor* processor;
  clew_tensor* inputs;
  int64_t* input_bytes;
  clew_result* results;
} clew_caller;
// NOLINTEND(modernize-use-using, modernize-avoid-c-arrays)

/// All that `clew_open` and `clew_start` ask for, if the tables list their needs.
CLEW_RUNTIME int64_t clew_bytes_to_start(const clew_tables* tables);
/// Null if there is no memory.
CLEW_RUNTIME clew_caller* clew_open(const clew_tables* tables, const clew_setup* setup);
/// Once there is a processor: takes the memory that calls need if `reserves`, and gives the state its first value.
CLEW_RUNTIME bool clew_start(clew_caller* c, bool reserves);
CLEW_RUNTIME bool clew_reset(clew_caller* c);
CLEW_RUNTIME void clew_close(clew_caller* c);

/// These give false on failure, and the workspace says why. A fixed size may be given as 0.
CLEW_RUNTIME bool clew_take_input(clew_caller* c, int64_t index, const void* data, const int64_t* shape);
CLEW_RUNTIME bool clew_check_shape(clew_caller* c, const clew_parameter* parameter, const int64_t* shape);
/// An output's buffer may overlap inputs. It is then written only once the call has succeeded.
CLEW_RUNTIME bool clew_call(clew_caller* c);
