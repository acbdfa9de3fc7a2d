// A library's GPU. Each context has the driver load the kernels for itself.
#include "native/runtime/gpu/gpu.h"
#include "native/runtime/caller.h"

/// The library's processor again, with variants that have their kernels.
typedef struct gpu_processor {
  clew_processor processor;
  clew_driver* driver;
  clew_model variants[];
} gpu_processor;

static void close_gpu(clew_caller* c) {
  gpu_processor* own = (gpu_processor*)c->processor;
  if (!own) return;
  if (c->work.context.gpu) c->work.context.gpu->detach(&c->work.context);
  for (int64_t i = 0; i < own->processor.variant_count; ++i) clew_unload_kernels(own->variants[i].kernels);
  if (own->driver) own->driver->close(own->driver);
  clew_release(&c->work.setup, own);
  c->processor = NULL;
}

/// If it cannot, the context is left with no processor, and with a message that says why.
static void open_gpu(clew_caller* c) {
  clew_workspace* w = &c->work;
  const clew_processor* given = c->processor;
  if (!given) return;
  gpu_processor* own = clew_allocate(&w->setup, sizeof(gpu_processor) + given->variant_count * sizeof(clew_model));
  c->processor = own ? &own->processor : NULL;
  if (!own) return (void)clew_fail(w, CLEW_ERROR_MEMORY, "", "there is not enough memory", NULL, 0);
  own->processor = (clew_processor){.name = given->name, .variants = own->variants};
  own->driver = (given->variants[0].gpu_code->device == CLEW_CUDA ? clew_open_cuda : clew_open_opencl)(w);
  if (!own->driver || !clew_attach_device(w, own->driver)) return close_gpu(c);
  for (int64_t i = 0; i < given->variant_count; ++i, ++own->processor.variant_count) {
    own->variants[i] = given->variants[i];
    if (!(own->variants[i].kernels = clew_load_kernels(w, own->driver, &own->variants[i]))) return close_gpu(c);
  }
}
