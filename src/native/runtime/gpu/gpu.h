// The part of the runtime that uses a GPU. Drivers are loaded when they are first wanted, so nothing links to one.
#pragma once

#include "native/runtime/runtime.h"

// NOLINTBEGIN(modernize-use-using, modernize-avoid-c-arrays, performance-enum-size)

enum { CLEW_GPU_TEXT_BYTES = 512 };

/// One device, through CUDA or OpenCL. Any thread may use it, and one at a time each of its queues. A function that
/// gives a number gives 0, or the driver's own for an error.
typedef struct clew_driver clew_driver;
struct clew_driver {
  /// One that is not urgent may wait for what other libraries have queued, as they may still be making the inputs.
  int (*open_queue)(clew_driver*, void** queue, bool is_urgent);
  void (*close_queue)(clew_driver*, void* queue);
  /// Until the queue is empty. If there is a `meanwhile`, it is called again and again.
  int (*finish)(clew_driver*, void* queue, void (*meanwhile)(void*), void* argument);

  int (*allocate)(clew_driver*, int64_t bytes, void** memory);
  void (*release)(clew_driver*, void* memory);
  /// These three only add to the queue, as `launch` does.
  int (*upload)(clew_driver*, void* queue, void* to, const void* from, int64_t bytes);
  int (*download)(clew_driver*, void* queue, void* to, void* from, int64_t bytes);
  int (*copy)(clew_driver*, void* queue, void* to, void* from, int64_t bytes);

  /// `log` has `CLEW_GPU_TEXT_BYTES` zeros, and gets what the compiler says.
  int (*load)(clew_driver*, const char* source, void** module, char* log);
  int (*find_kernel)(clew_driver*, void* module, const char* name, void** kernel);
  void (*unload)(clew_driver*, void* module, void** kernels, int64_t count);
  int (*launch)(clew_driver*, void* queue, void* kernel, int64_t groups, int64_t threads, void** arguments,
                int64_t count);

  /// May give null.
  const char* (*describe)(clew_driver*, int error);
  void (*close)(clew_driver*);

  /// "CUDA" or "OpenCL", and the device's own name.
  const char* name;
  char device[CLEW_GPU_TEXT_BYTES];
  bool has_doubles;
  /// How often calls have waited for the device, and copied a tensor to it or from it.
  int64_t waits, copies;
};

/// A model's kernels and weights on a device. Any number of workspaces may run them at once.
struct clew_kernels {
  clew_driver* driver;
  const clew_gpu_code* code;
  void *module, **functions, **constants;
};

// NOLINTEND(modernize-use-using, modernize-avoid-c-arrays, performance-enum-size)

// Failures are reported in the workspace, which has been prepared for texts of `CLEW_GPU_TEXT_BYTES`.

// cuda.c and opencl.c

/// Null on failure.
CLEW_RUNTIME clew_driver* clew_open_cuda(clew_workspace* w);
CLEW_RUNTIME clew_driver* clew_open_opencl(clew_workspace* w);

// drivers.c

/// Gives zeroed memory for a driver, with the library's functions from `offset` on. Each name ends in a zero.
CLEW_RUNTIME clew_driver* clew_load_driver(clew_workspace* w, const char* name, const char* library,
                                           const char* functions, size_t offset, size_t bytes);
/// Whether there is no error. Otherwise says that the driver cannot do this, and why.
CLEW_RUNTIME bool clew_driver_did(clew_workspace* w, clew_driver* driver, const char* deed, int error);
CLEW_RUNTIME bool clew_allocate_on_device(clew_workspace* w, clew_driver* driver, int64_t bytes, void** memory);
/// Null on failure.
CLEW_RUNTIME clew_kernels* clew_load_kernels(clew_workspace* w, clew_driver* driver, const clew_model* model);
CLEW_RUNTIME void clew_unload_kernels(clew_kernels* kernels);

// mirrors.c

/// Lets the workspace run code for this device, until it is cleared.
CLEW_RUNTIME bool clew_attach_device(clew_workspace* w, clew_driver* driver);
/// Until further notice: which of the inputs, and then of the outputs, are in the device's memory. Null for none.
CLEW_RUNTIME void clew_set_ports_on_device(clew_workspace* w, const char* flags);
