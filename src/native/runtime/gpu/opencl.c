// OpenCL 1.2, on the first GPU of any platform, or else on the first device of any kind.
#include "native/runtime/gpu/gpu.h"

int sched_yield(void);

/// In the order of `opencl_names`. Every handle is a pointer.
typedef struct opencl_api {
  int (*get_platforms)(unsigned room, void** platforms, unsigned* count);
  int (*get_devices)(void* platform, uint64_t kind, unsigned room, void** devices, unsigned* count);
  int (*get_device_info)(void* device, unsigned what, size_t room, void* value, size_t* bytes);
  void* (*create_context)(const intptr_t* properties, unsigned count, void* const* devices, void* notify, void* user,
                          int* error);
  int (*release_context)(void* context);
  void* (*create_queue)(void* context, void* device, uint64_t properties, int* error);
  int (*release_queue)(void* queue);
  int (*flush)(void* queue);
  int (*finish)(void* queue);
  int (*mark)(void* queue, unsigned waits, void* const* list, void** event);
  int (*get_event_info)(void* event, unsigned what, size_t room, void* value, size_t* bytes);
  int (*release_event)(void* event);
  void* (*create_buffer)(void* context, uint64_t flags, size_t bytes, void* host, int* error);
  int (*release_buffer)(void* buffer);
  int (*write)(void* queue, void* to, unsigned blocks, size_t offset, size_t bytes, const void* from, unsigned waits,
               void* const* list, void** event);
  int (*read)(void* queue, void* from, unsigned blocks, size_t offset, size_t bytes, void* to, unsigned waits,
              void* const* list, void** event);
  int (*copy)(void* queue, void* from, void* to, size_t from_offset, size_t to_offset, size_t bytes, unsigned waits,
              void* const* list, void** event);
  void* (*create_program)(void* context, unsigned count, const char** texts, const size_t* lengths, int* error);
  int (*build_program)(void* program, unsigned count, void* const* devices, const char* options, void* notify,
                       void* user);
  int (*get_build_info)(void* program, void* device, unsigned what, size_t room, void* value, size_t* bytes);
  int (*release_program)(void* program);
  void* (*create_kernel)(void* program, const char* name, int* error);
  int (*release_kernel)(void* kernel);
  int (*set_argument)(void* kernel, unsigned index, size_t bytes, const void* value);
  int (*launch)(void* queue, void* kernel, unsigned rank, const size_t* offset, const size_t* all, const size_t* group,
                unsigned waits, void* const* list, void** event);
} opencl_api;

static const char opencl_names[] =
    "clGetPlatformIDs\0clGetDeviceIDs\0clGetDeviceInfo\0clCreateContext\0clReleaseContext\0clCreateCommandQueue\0"
    "clReleaseCommandQueue\0clFlush\0clFinish\0clEnqueueMarkerWithWaitList\0clGetEventInfo\0clReleaseEvent\0"
    "clCreateBuffer\0clReleaseMemObject\0clEnqueueWriteBuffer\0clEnqueueReadBuffer\0clEnqueueCopyBuffer\0"
    "clCreateProgramWithSource\0clBuildProgram\0clGetProgramBuildInfo\0clReleaseProgram\0clCreateKernel\0"
    "clReleaseKernel\0clSetKernelArg\0clEnqueueNDRangeKernel\0";

enum {
  OPENCL_GPU = 4,
  OPENCL_READ_WRITE = 1,
  OPENCL_FLOAT_CONFIG = 0x101b,
  OPENCL_ROUNDS_DIVISION = 1 << 7,
  OPENCL_DEVICE_NAME = 0x102b,
  OPENCL_DOUBLE_CONFIG = 0x1032,
  OPENCL_BUILD_LOG = 0x1183,
  OPENCL_EVENT_STATUS = 0x11d3,
  OPENCL_MOST_PLATFORMS = 16
};

typedef struct opencl_driver {
  clew_driver base;
  opencl_api api;
  void *device, *context;
  /// A kernel holds its arguments, so threads take turns to launch.
  bool is_launching;
} opencl_driver;

static opencl_driver* as_opencl(clew_driver* d) { return (opencl_driver*)d; }

static int opencl_open_queue(clew_driver* d, void** queue, bool is_urgent) {
  (void)is_urgent;
  const opencl_driver* cl = as_opencl(d);
  int error = 0;
  *queue = cl->api.create_queue(cl->context, cl->device, 0, &error);
  return error;
}

static void opencl_close_queue(clew_driver* d, void* queue) { as_opencl(d)->api.release_queue(queue); }

static int opencl_finish(clew_driver* d, void* queue, void (*meanwhile)(void*), void* argument) {
  const opencl_api* api = &as_opencl(d)->api;
  void* end = NULL;
  if (meanwhile && api->mark(queue, 0, NULL, &end) == 0) {
    api->flush(queue);
    // The status counts down to 0, and is negative after an error.
    for (int status = 0;
         api->get_event_info(end, OPENCL_EVENT_STATUS, sizeof status, &status, NULL) == 0 && status > 0;)
      meanwhile(argument);
    api->release_event(end);
  }
  return api->finish(queue);
}

static int opencl_allocate(clew_driver* d, int64_t bytes, void** memory) {
  int error = 0;
  *memory = as_opencl(d)->api.create_buffer(as_opencl(d)->context, OPENCL_READ_WRITE, bytes, NULL, &error);
  return error;
}

static void opencl_release(clew_driver* d, void* memory) { as_opencl(d)->api.release_buffer(memory); }

static int opencl_upload(clew_driver* d, void* queue, void* to, const void* from, int64_t bytes) {
  return as_opencl(d)->api.write(queue, to, 0, 0, bytes, from, 0, NULL, NULL);
}

static int opencl_download(clew_driver* d, void* queue, void* to, void* from, int64_t bytes) {
  return as_opencl(d)->api.read(queue, from, 0, 0, bytes, to, 0, NULL, NULL);
}

static int opencl_copy(clew_driver* d, void* queue, void* to, void* from, int64_t bytes) {
  return as_opencl(d)->api.copy(queue, from, to, 0, 0, bytes, 0, NULL, NULL);
}

static uint64_t opencl_config(const opencl_driver* cl, unsigned what) {
  uint64_t bits = 0;
  cl->api.get_device_info(cl->device, what, sizeof bits, &bits, NULL);
  return bits;
}

/// The driver gives all of its log or none.
static void read_build_log(const opencl_driver* cl, void* program, char* log) {
  size_t bytes = 0;
  cl->api.get_build_info(program, cl->device, OPENCL_BUILD_LOG, 0, NULL, &bytes);
  char* whole = clew_system_allocate(clew_aligned((int64_t)bytes + 1));
  if (whole && cl->api.get_build_info(program, cl->device, OPENCL_BUILD_LOG, bytes, whole, NULL) == 0)
    __builtin_memcpy(log, whole, bytes < CLEW_GPU_TEXT_BYTES ? bytes : CLEW_GPU_TEXT_BYTES - 1);
  clew_system_release(whole);
}

static int opencl_load(clew_driver* d, const char* source, void** module, char* log) {
  const opencl_driver* cl = as_opencl(d);
  int error = 0;
  *module = cl->api.create_program(cl->context, 1, &source, NULL, &error);
  if (error != 0) return error;
  const bool can_round = opencl_config(cl, OPENCL_FLOAT_CONFIG) & OPENCL_ROUNDS_DIVISION;
  error = cl->api.build_program(*module, 1, &cl->device, can_round ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w",
                                NULL, NULL);
  if (error != 0) read_build_log(cl, *module, log);
  return error;
}

static int opencl_find_kernel(clew_driver* d, void* module, const char* name, void** kernel) {
  int error = 0;
  *kernel = as_opencl(d)->api.create_kernel(module, name, &error);
  return error;
}

static void opencl_unload(clew_driver* d, void* module, void** kernels, int64_t count) {
  for (int64_t i = 0; i < count && kernels[i]; ++i) as_opencl(d)->api.release_kernel(kernels[i]);
  as_opencl(d)->api.release_program(module);
}

static int opencl_launch(clew_driver* d, void* queue, void* kernel, int64_t groups, int64_t threads, void** arguments,
                         int64_t count) {
  opencl_driver* cl = as_opencl(d);
  const size_t all = groups * threads, group = threads;
  int error = 0;
  while (__atomic_test_and_set(&cl->is_launching, __ATOMIC_ACQUIRE)) sched_yield();
  for (unsigned i = 0; i < count && error == 0; ++i)
    error = cl->api.set_argument(kernel, i, sizeof(int64_t), arguments[i]);
  if (error == 0) error = cl->api.launch(queue, kernel, 1, NULL, &all, &group, 0, NULL, NULL);
  __atomic_clear(&cl->is_launching, __ATOMIC_RELEASE);
  return error;
}

/// OpenCL has no texts. These are the errors that a right program may get.
static const char* opencl_describe(clew_driver* d, int error) {
  (void)d;
  switch (error) {
    case -1001: return "no platform is installed";
    case -1: return "no platform has one";
    case -4:
    case -5:
    case -6:
    case -61: return "it has too little memory or too few resources";
    case -34:
    case -38: return "the memory is not of Clew's context";
    case -54: return "the device's work-groups are too small";
    default: return NULL;
  }
}

static void opencl_close(clew_driver* d) {
  if (as_opencl(d)->context) as_opencl(d)->api.release_context(as_opencl(d)->context);
  clew_system_release(d);
}

static int find_opencl_device(opencl_driver* cl) {
  void* platforms[OPENCL_MOST_PLATFORMS];
  unsigned count = 0;
  const int error = cl->api.get_platforms(OPENCL_MOST_PLATFORMS, platforms, &count);
  if (error != 0) return error;
  const uint64_t kinds[] = {OPENCL_GPU, UINT32_MAX};
  for (int kind = 0; kind < 2; ++kind) {
    for (unsigned i = 0; i < count && i < OPENCL_MOST_PLATFORMS; ++i) {
      if (cl->api.get_devices(platforms[i], kinds[kind], 1, &cl->device, NULL) == 0) return 0;
    }
  }
  return -1;
}

clew_driver* clew_open_opencl(clew_workspace* w) {
  clew_driver* d = clew_load_driver(w, "OpenCL", "libOpenCL.so.1", opencl_names, offsetof(opencl_driver, api),
                                    sizeof(opencl_driver));
  if (!d) return NULL;
  *d = (clew_driver){opencl_open_queue, opencl_close_queue, opencl_finish,   opencl_allocate,
                     opencl_release,    opencl_upload,      opencl_download, opencl_copy,
                     opencl_load,       opencl_find_kernel, opencl_unload,   opencl_launch,
                     opencl_describe,   opencl_close,       d->name,         .has_doubles = false};
  opencl_driver* cl = as_opencl(d);
  if (!clew_driver_did(w, d, "find a device", find_opencl_device(cl))) return opencl_close(d), NULL;
  int error = 0;
  cl->context = cl->api.create_context(NULL, 1, &cl->device, NULL, NULL, &error);
  if (!clew_driver_did(w, d, "open the device", error)) return opencl_close(d), NULL;
  cl->api.get_device_info(cl->device, OPENCL_DEVICE_NAME, CLEW_GPU_TEXT_BYTES - 1, d->device, NULL);
  d->has_doubles = opencl_config(cl, OPENCL_DOUBLE_CONFIG) != 0;
  return d;
}
