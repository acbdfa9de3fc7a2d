// NVIDIA's driver API, on the first device and in its primary context, which PyTorch, CuPy and JAX use too.
#include "native/runtime/gpu/gpu.h"

/// In the order of `cuda_names`. Every handle is a pointer, and an address on the device passes as one.
typedef struct cuda_api {
  int (*init)(unsigned flags);
  int (*get_device)(int* device, int ordinal);
  int (*get_name)(char* name, int bytes, int device);
  int (*get_error_string)(int error, const char** text);
  int (*retain_context)(void** context, int device);
  int (*release_context)(int device);
  int (*push_context)(void* context);
  int (*pop_context)(void** context);
  int (*create_stream)(void** stream, unsigned flags);
  int (*destroy_stream)(void* stream);
  int (*query_stream)(void* stream);
  int (*synchronize_stream)(void* stream);
  int (*allocate)(void** memory, size_t bytes);
  int (*free)(void* memory);
  int (*upload)(void* to, const void* from, size_t bytes, void* stream);
  int (*download)(void* to, void* from, size_t bytes, void* stream);
  int (*copy)(void* to, void* from, size_t bytes, void* stream);
  int (*load_module)(void** module, const void* image, unsigned count, int* options, void** values);
  int (*unload_module)(void* module);
  int (*get_function)(void** function, void* module, const char* name);
  int (*launch)(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                unsigned block_z, unsigned shared_bytes, void* stream, void** arguments, void** extra);
} cuda_api;

static const char cuda_names[] =
    "cuInit\0cuDeviceGet\0cuDeviceGetName\0cuGetErrorString\0cuDevicePrimaryCtxRetain\0cuDevicePrimaryCtxRelease_v2\0"
    "cuCtxPushCurrent_v2\0cuCtxPopCurrent_v2\0cuStreamCreate\0cuStreamDestroy_v2\0cuStreamQuery\0cuStreamSynchronize\0"
    "cuMemAlloc_v2\0cuMemFree_v2\0cuMemcpyHtoDAsync_v2\0cuMemcpyDtoHAsync_v2\0cuMemcpyDtoDAsync_v2\0"
    "cuModuleLoadDataEx\0cuModuleUnload\0cuModuleGetFunction\0cuLaunchKernel\0";

enum { CUDA_IGNORES_DEFAULT_STREAM = 1, CUDA_NOT_READY = 600, CUDA_ERROR_LOG = 5, CUDA_ERROR_LOG_BYTES = 6 };

typedef struct cuda_driver {
  clew_driver base;
  cuda_api api;
  int device;
  void* context;
} cuda_driver;

/// The thread's own context comes back after each call: `leave_cuda(d, enter_cuda(d)->...)`.
static const cuda_api* enter_cuda(clew_driver* d) {
  const cuda_driver* cuda = (cuda_driver*)d;
  cuda->api.push_context(cuda->context);
  return &cuda->api;
}

static int leave_cuda(clew_driver* d, int error) {
  void* context = NULL;
  ((cuda_driver*)d)->api.pop_context(&context);
  return error;
}

static int cuda_open_queue(clew_driver* d, void** queue, bool is_urgent) {
  return leave_cuda(d, enter_cuda(d)->create_stream(queue, is_urgent ? CUDA_IGNORES_DEFAULT_STREAM : 0));
}

static void cuda_close_queue(clew_driver* d, void* queue) { leave_cuda(d, enter_cuda(d)->destroy_stream(queue)); }

static int cuda_finish(clew_driver* d, void* queue, void (*meanwhile)(void*), void* argument) {
  const cuda_api* api = enter_cuda(d);
  while (meanwhile && api->query_stream(queue) == CUDA_NOT_READY) meanwhile(argument);
  return leave_cuda(d, api->synchronize_stream(queue));
}

static int cuda_allocate(clew_driver* d, int64_t bytes, void** memory) {
  return leave_cuda(d, enter_cuda(d)->allocate(memory, bytes));
}

static void cuda_release(clew_driver* d, void* memory) { leave_cuda(d, enter_cuda(d)->free(memory)); }

static int cuda_upload(clew_driver* d, void* queue, void* to, const void* from, int64_t bytes) {
  return leave_cuda(d, enter_cuda(d)->upload(to, from, bytes, queue));
}

static int cuda_download(clew_driver* d, void* queue, void* to, void* from, int64_t bytes) {
  return leave_cuda(d, enter_cuda(d)->download(to, from, bytes, queue));
}

static int cuda_copy(clew_driver* d, void* queue, void* to, void* from, int64_t bytes) {
  return leave_cuda(d, enter_cuda(d)->copy(to, from, bytes, queue));
}

// NOLINTNEXTLINE(readability-non-const-parameter): the driver writes to it
static int cuda_load(clew_driver* d, const char* source, void** module, char* log) {
  int options[] = {CUDA_ERROR_LOG, CUDA_ERROR_LOG_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a number takes a pointer's place
  void* values[] = {log, (void*)(uintptr_t)(CLEW_GPU_TEXT_BYTES - 1)};
  return leave_cuda(d, enter_cuda(d)->load_module(module, source, 2, options, values));
}

static int cuda_find_kernel(clew_driver* d, void* module, const char* name, void** kernel) {
  return leave_cuda(d, enter_cuda(d)->get_function(kernel, module, name));
}

static void cuda_unload(clew_driver* d, void* module, void** kernels, int64_t count) {
  (void)kernels, (void)count;
  leave_cuda(d, enter_cuda(d)->unload_module(module));
}

static int cuda_launch(clew_driver* d, void* queue, void* kernel, int64_t groups, int64_t threads, void** arguments,
                       int64_t count) {
  (void)count;
  return leave_cuda(
      d, enter_cuda(d)->launch(kernel, (unsigned)groups, 1, 1, (unsigned)threads, 1, 1, 0, queue, arguments, NULL));
}

static const char* cuda_describe(clew_driver* d, int error) {
  const char* text = NULL;
  ((cuda_driver*)d)->api.get_error_string(error, &text);
  return text;
}

static void cuda_close(clew_driver* d) {
  const cuda_driver* cuda = (cuda_driver*)d;
  if (cuda->context) cuda->api.release_context(cuda->device);
  clew_system_release(d);
}

clew_driver* clew_open_cuda(clew_workspace* w) {
  clew_driver* d =
      clew_load_driver(w, "CUDA", "libcuda.so.1", cuda_names, offsetof(cuda_driver, api), sizeof(cuda_driver));
  if (!d) return NULL;
  *d = (clew_driver){cuda_open_queue, cuda_close_queue, cuda_finish, cuda_allocate,      cuda_release, cuda_upload,
                     cuda_download,   cuda_copy,        cuda_load,   cuda_find_kernel,   cuda_unload,  cuda_launch,
                     cuda_describe,   cuda_close,       d->name,     .has_doubles = true};
  cuda_driver* cuda = (cuda_driver*)d;
  const cuda_api* api = &cuda->api;
  const bool is_open = clew_driver_did(w, d, "find a device", api->init(0)) &&
                       clew_driver_did(w, d, "find a device", api->get_device(&cuda->device, 0)) &&
                       clew_driver_did(w, d, "open the device", api->retain_context(&cuda->context, cuda->device));
  if (!is_open) return cuda_close(d), NULL;
  api->get_name(d->device, CLEW_GPU_TEXT_BYTES - 1, cuda->device);
  return d;
}
