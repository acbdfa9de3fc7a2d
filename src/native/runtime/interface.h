// What all of Clew's libraries have in common.
#ifndef CLEW_LIBRARY_INTERFACE
#define CLEW_LIBRARY_INTERFACE

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(modernize-use-using, performance-enum-size): this is C
typedef enum clew_status {
  CLEW_SUCCESS = 0,
  // A null pointer, a shape that the model does not declare or that is past its limit, or outputs that overlap.
  CLEW_ERROR_ARGUMENT = 1,
  // A node cannot work on what it is given: an index is out of range, say, or shapes do not fit.
  CLEW_ERROR_OPERATOR = 2,
  CLEW_ERROR_MEMORY = 3,
  // An output's buffer is too small. The output's shape says what it must hold.
  CLEW_ERROR_BUFFER = 4,
  // This processor lacks a feature that the code uses.
  CLEW_ERROR_CPU = 5,
  // The inputs may be valid, but the library has no code for them.
  CLEW_ERROR_NOT_COMPILED = 6,
  CLEW_ERROR_STOPPED = 7,
  // A library for a GPU finds no driver or no device, or the driver fails.
  CLEW_ERROR_DEVICE = 8
} clew_status;

// Whatever is left zero takes its default. The functions must not throw.
typedef struct clew_setup {
  // The first argument of each function below.
  void* user;

  // Gives null on failure. The default is the C library's, if there is one; `release` may be null for an arena.
  void* (*allocate)(void* user, size_t alignment, size_t bytes);
  void (*release)(void* user, void* memory);

  // Calls `task(job, part)` once for each part from 0 to `parts - 1`, on any threads, and returns when all are done.
  // There are at most `threads` parts. By default all work is done by the caller.
  void (*parallel_for)(void* user, void (*task)(void* job, int64_t part), void* job, int64_t parts);
  int32_t threads;

  // Once this is not 0, a call ends at the next trip of a Loop or Scan.
  const volatile int32_t* stop;
  // For random operators with no seed of their own. The default comes from the system.
  uint64_t seed;
} clew_setup;
// NOLINTEND(modernize-use-using, performance-enum-size)

#endif
