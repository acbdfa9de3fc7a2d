// Stands in for libcuda.so.1, by NVIDIA's own declarations. It runs no kernel, but ends the process at any call that
// the real driver would refuse. At the end it prints the launches, and what has not been given back.
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) \
  ((condition) ? CUDA_SUCCESS : (fprintf(stderr, "%s: %s\n", __func__, #condition), exit(9), CUDA_ERROR_UNKNOWN))

enum { MOST_BLOCKS = 256 };
static struct {
  CUdeviceptr start;
  size_t bytes;
} blocks[MOST_BLOCKS];
static int has_started, depth, held, launches;
static char primary;

static int is_within_a_block(CUdeviceptr start, size_t bytes) {
  for (int i = 0; i < MOST_BLOCKS; ++i) {
    if (blocks[i].start == start && start != 0) return bytes <= blocks[i].bytes;
  }
  return 0;
}

static CUresult copy(void* to, const void* from, size_t bytes, CUdeviceptr device, CUstream stream) {
  REQUIRE(depth == 1 && stream && bytes > 0 && is_within_a_block(device, bytes));
  return memcpy(to, from, bytes), CUDA_SUCCESS;
}

__attribute__((destructor)) static void report(void) { printf("%d launches, %d held\n", launches, held + depth); }

CUresult cuInit(unsigned flags) { return has_started = 1, REQUIRE(flags == 0); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return *device = 7, REQUIRE(has_started && ordinal == 0); }
CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  return snprintf(name, room, "Mock"), REQUIRE(device == 7);
}
CUresult cuGetErrorString(CUresult error, const char** text) {
  return *text = "out of memory", REQUIRE(error == CUDA_ERROR_OUT_OF_MEMORY);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return *context = (CUcontext)&primary, ++held, REQUIRE(device == 7);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return --held, REQUIRE(device == 7 && held == 0); }
CUresult cuCtxPushCurrent(CUcontext context) { return ++depth, REQUIRE(context == (CUcontext)&primary); }
CUresult cuCtxPopCurrent(CUcontext* context) { return *context = (CUcontext)&primary, REQUIRE(--depth == 0); }
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  return *stream = malloc(1), ++held,
         REQUIRE(depth == 1 && (flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING));
}
CUresult cuStreamDestroy(CUstream stream) { return free(stream), --held, REQUIRE(depth == 1); }
CUresult cuStreamQuery(CUstream stream) { return REQUIRE(depth == 1 && stream); }
CUresult cuStreamSynchronize(CUstream stream) { return REQUIRE(depth == 1 && stream); }

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  if (bytes > 1 << 20) return CUDA_ERROR_OUT_OF_MEMORY;
  int i = 0;
  while (blocks[i].start != 0) REQUIRE(++i < MOST_BLOCKS);
  *memory = blocks[i].start = (CUdeviceptr)calloc(blocks[i].bytes = bytes, 1);
  return ++held, REQUIRE(depth == 1 && bytes > 0);
}

CUresult cuMemFree(CUdeviceptr memory) {
  REQUIRE(depth == 1 && is_within_a_block(memory, 0));
  for (int i = 0; i < MOST_BLOCKS; ++i) blocks[i].start = blocks[i].start == memory ? 0 : blocks[i].start;
  return free((void*)memory), --held, CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy((void*)to, from, bytes, to, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(to, (void*)from, bytes, from, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return REQUIRE(is_within_a_block(from, bytes)), copy((void*)to, (void*)from, bytes, to, stream);
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options, void** values) {
  REQUIRE(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  memset(values[0], 0, (size_t)values[1]);
  return *module = (CUmodule)strdup(image), ++held, REQUIRE(depth == 1 && strstr(image, ".target sm_"));
}

CUresult cuModuleUnload(CUmodule module) { return free(module), --held, REQUIRE(depth == 1); }

/// A function is its text.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  char heading[64];
  snprintf(heading, sizeof heading, ".entry %s(", name);
  return *function = (CUfunction)strstr((char*)module, heading), REQUIRE(depth == 1 && *function);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments,
                        void** extra) {
  const char *next = (char*)function, *end = strstr(next, ".reqntid ");
  REQUIRE(depth == 1 && stream && !extra && shared == 0 && grid_x > 0 && grid_y * grid_z * block_y * block_z == 1);
  REQUIRE(block_x == strtoul(end + strlen(".reqntid "), NULL, 10));
  while ((next = strstr(next + 1, ".param ")) && next < end) {
    const CUdeviceptr word = *(CUdeviceptr*)*arguments++;
    REQUIRE(strncmp(next, ".param .u64 ", 12) == 0 &&
            (strncmp(next + 12, ".ptr", 4) != 0 || is_within_a_block(word, 1)));
  }
  return ++launches, CUDA_SUCCESS;
}
