// What is the same for every driver: loading it, its errors, and putting a model's kernels and weights on its device.
#include "native/runtime/gpu/gpu.h"

void* dlopen(const char* file, int mode);
void* dlsym(void* library, const char* name);

static const char* text_after(const char* text) {
  while (*text++) continue;
  return text;
}

static void* allocate_zeros(clew_workspace* w, size_t bytes) {
  void* memory = clew_system_allocate(clew_aligned((int64_t)bytes));
  if (!memory) return clew_fail(w, CLEW_ERROR_MEMORY, "", "there is not enough memory", NULL, 0), NULL;
  return __builtin_memset(memory, 0, bytes);
}

static clew_driver* refuse_driver(clew_workspace* w, const char* name, const char* why, const char* what) {
  clew_fail(w, CLEW_ERROR_DEVICE, name, why, NULL, 0);
  clew_say(w, what);
  return NULL;
}

clew_driver* clew_load_driver(clew_workspace* w, const char* name, const char* library, const char* functions,
                              size_t offset, size_t bytes) {
  // Drivers leave threads behind, so the library is never closed.
  enum { BINDS_NOW = 2 };
  void* handle = dlopen(library, BINDS_NOW);
  if (!handle) return refuse_driver(w, name, " has no driver on this machine: cannot load ", library);
  clew_driver* driver = allocate_zeros(w, bytes);
  if (!driver) return NULL;
  driver->name = name;
  for (void** next = (void**)((char*)driver + offset); *functions; functions = text_after(functions)) {
    *next = dlsym(handle, functions);
    if (*next++) continue;
    clew_system_release(driver);
    return refuse_driver(w, name, "'s driver is too old, as it lacks ", functions);
  }
  return driver;
}

bool clew_driver_did(clew_workspace* w, clew_driver* driver, const char* deed, int error) {
  if (error == 0) return true;
  refuse_driver(w, driver->name, " cannot ", deed);
  const char* cause = driver->describe(driver, error);
  clew_say(w, ": ");
  if (cause) clew_say(w, cause), clew_say(w, ", ");
  clew_say(w, "error ");
  clew_say_number(w, error);
  return false;
}

bool clew_allocate_on_device(clew_workspace* w, clew_driver* driver, int64_t bytes, void** memory) {
  if (clew_driver_did(w, driver, "find memory for a tensor", driver->allocate(driver, clew_aligned(bytes + 1), memory)))
    return true;
  clew_say(w, "; its bytes are ");
  clew_say_number(w, bytes);
  w->status = CLEW_ERROR_MEMORY;
  *memory = NULL;
  return false;
}

static bool build_kernels(clew_workspace* w, clew_kernels* k) {
  clew_driver* driver = k->driver;
  if (k->code->kernels == 0) return true;
  if (k->code->has_doubles && !driver->has_doubles)
    return clew_fail(w, CLEW_ERROR_DEVICE, driver->device, " has no doubles, which this model's kernels use", NULL, 0);
  const char* name = (const char*)((const int64_t*)(k->code + 1) + k->code->constants);
  const char* source = name;
  for (int64_t i = 0; i < k->code->kernels; ++i) source = text_after(source);
  char log[CLEW_GPU_TEXT_BYTES] = {0};
  if (!clew_driver_did(w, driver, "compile the kernels", driver->load(driver, source, &k->module, log)))
    return clew_say(w, "\n"), clew_say(w, log), false;
  for (int64_t i = 0; i < k->code->kernels; ++i, name = text_after(name)) {
    if (!clew_driver_did(w, driver, "find a kernel", driver->find_kernel(driver, k->module, name, &k->functions[i])))
      return false;
  }
  return true;
}

static bool upload_constants(clew_workspace* w, clew_kernels* k, const void* const* constants) {
  clew_driver* driver = k->driver;
  const int64_t* bytes = (const int64_t*)(k->code + 1);
  void* queue = NULL;
  if (!clew_driver_did(w, driver, "open a queue", driver->open_queue(driver, &queue, false))) return false;
  bool is_right = true;
  for (int64_t i = 0; is_right && i < k->code->constants; ++i) {
    is_right =
        bytes[i] == 0 || (clew_allocate_on_device(w, driver, bytes[i], &k->constants[i]) &&
                          clew_driver_did(w, driver, "copy the weights",
                                          driver->upload(driver, queue, k->constants[i], constants[i], bytes[i])));
  }
  const int error = driver->finish(driver, queue, NULL, NULL);
  driver->close_queue(driver, queue);
  return is_right && clew_driver_did(w, driver, "copy the weights", error);
}

clew_kernels* clew_load_kernels(clew_workspace* w, clew_driver* driver, const clew_model* model) {
  const clew_gpu_code* code = model->gpu_code;
  clew_kernels* k = allocate_zeros(w, sizeof(clew_kernels) + (code->kernels + code->constants) * sizeof(void*));
  if (!k) return NULL;
  *k = (clew_kernels){driver, code, NULL, (void**)(k + 1), (void**)(k + 1) + code->kernels};
  return build_kernels(w, k) && upload_constants(w, k, model->constants) ? k : (clew_unload_kernels(k), NULL);
}

void clew_unload_kernels(clew_kernels* k) {
  for (int64_t i = 0; i < k->code->constants; ++i) {
    if (k->constants[i]) k->driver->release(k->driver, k->constants[i]);
  }
  if (k->module) k->driver->unload(k->driver, k->module, k->functions, k->code->kernels);
  clew_system_release(k);
}
