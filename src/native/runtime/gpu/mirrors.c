// A workspace's calls on a GPU: its mirrors, its launches, and the failures that kernels leave for it.
#include "native/runtime/gpu/gpu.h"

int usleep(unsigned microseconds);

enum {
  /// A loop that only a check can end would otherwise launch for ever.
  MOST_UNCHECKED_LAUNCHES = 1 << 16,
  /// A launch blocks once a driver's queue is full, and the host could then not stop an endless kernel ahead of it.
  MOST_LAUNCHES_BEHIND_A_LOOP = 256,
  /// A short kernel is over before a sleep would be.
  POLLS_BEFORE_SLEEPING = 2000,
  SLEEP_MICROSECONDS = 50
};

typedef struct mirror {
  int64_t bytes;
  /// Its own memory. State has that on the host elsewhere.
  clew_memory host;
  void* device;
  int64_t device_room;
  /// Takes the place of its own on one side.
  void *lent_host, *lent_device;
  int32_t lender;
  /// Where the contents are up to date. With neither, there are none.
  bool is_on_host, is_on_device;
} mirror;

typedef struct gpu_work {
  clew_gpu_calls calls;
  clew_driver* driver;
  /// The second only ever takes the word that stops a kernel.
  void *queue, *side_queue, *status;
  clew_memory mirrors;
  int64_t mirror_count;

  // Of the call in progress.
  const clew_kernels* kernels;
  const char* ports_on_device;
  /// The launches since the first whose checks may have failed unseen.
  int64_t unchecked;
  int64_t polls;
  /// Whether the status on the device may be other than zeros.
  bool is_status_stale, has_asked_to_stop;
  int64_t words[CLEW_GPU_STATUS_WORDS];
} gpu_work;

static gpu_work* gpu_of(const clew_context* context) { return (gpu_work*)context->gpu; }
static mirror* mirror_at(const clew_context* context, int64_t number) {
  return (mirror*)gpu_of(context)->mirrors.slot.data + number;
}
static int64_t state_mirrors(const clew_context* context) {
  return ((const clew_workspace*)context)->state_count * CLEW_MIRRORS_OF_STATE;
}
static bool driver_did(clew_context* context, const char* deed, int error) {
  return clew_driver_did((clew_workspace*)context, gpu_of(context)->driver, deed, error);
}
static int64_t least_of(int64_t a, int64_t b) { return a < b ? a : b; }

/// Null unless it is a part of the state.
static clew_slot* state_slot(const clew_context* context, int64_t number) {
  if (number >= state_mirrors(context)) return NULL;
  return &context->states[number / CLEW_MIRRORS_OF_STATE].parts[number % CLEW_MIRRORS_OF_STATE].slot;
}

static int64_t mirror_bytes(const clew_context* context, int64_t number) {
  const clew_slot* state = state_slot(context, number);
  return state ? state->bytes : mirror_at(context, number)->bytes;
}

// Waiting

static void watch_for_a_stop(void* context) {
  static const int64_t stop = 1;
  gpu_work* g = gpu_of(context);
  clew_driver* d = g->driver;
  if (++g->polls > POLLS_BEFORE_SLEEPING) usleep(SLEEP_MICROSECONDS);
  if (g->has_asked_to_stop || !*((clew_context*)context)->stop) return;
  g->has_asked_to_stop = g->is_status_stale = true;
  if (d->upload(d, g->side_queue, g->status, &stop, sizeof stop) == 0) d->finish(d, g->side_queue, NULL, NULL);
}

static bool finish_queue(clew_context* context, bool watches) {
  gpu_work* g = gpu_of(context);
  g->polls = 0;
  return driver_did(context, "run a kernel",
                    g->driver->finish(g->driver, g->queue, watches ? watch_for_a_stop : NULL, context));
}

/// A copy to the host may block, so one that could follow an endless loop must come after this.
static bool finish_loops(clew_context* context) {
  const gpu_work* g = gpu_of(context);
  return g->unchecked == 0 || !g->kernels->code->can_stop || finish_queue(context, true);
}

/// False also if a check has failed.
static int32_t wait_for_device(clew_context* context, int32_t only_for_checks) {
  gpu_work* g = gpu_of(context);
  clew_driver* d = g->driver;
  if (only_for_checks && g->unchecked == 0) return true;
  __atomic_add_fetch(&d->waits, 1, __ATOMIC_RELAXED);
  const bool can_go_on =
      finish_loops(context) &&
      (g->unchecked == 0 ||
       driver_did(context, "copy a status", d->download(d, g->queue, g->words, g->status, sizeof g->words)));
  g->unchecked = 0;
  return finish_queue(context, false) && can_go_on && g->words[CLEW_GPU_STATUS] == CLEW_OK;
}

// Mirrors

static int32_t reserve_mirror(clew_context* context, int64_t number, int64_t bytes, int32_t keeps_contents) {
  if (bytes < 0 || bytes > CLEW_MAX_BYTES)
    return clew_fail((clew_workspace*)context, CLEW_ERROR_MEMORY, "", "a tensor is too large for any memory", NULL, 0);
  mirror* m = mirror_at(context, number);
  if (!keeps_contents) m->is_on_host = m->is_on_device = false;
  if (!keeps_contents || bytes > m->bytes) m->bytes = bytes;
  return true;
}

static void lend_to_mirror(clew_context* context, int64_t number, void* data, int64_t bytes, int32_t lender) {
  const char* flags = gpu_of(context)->ports_on_device;
  const bool is_device = flags && lender != CLEW_LENT_RESULT && flags[number - state_mirrors(context)];
  mirror* m = mirror_at(context, number);
  m->bytes = bytes, m->lender = lender;
  m->lent_host = is_device ? NULL : data, m->lent_device = is_device ? data : NULL;
  m->is_on_host = lender != CLEW_LENT_OUTPUT && !is_device, m->is_on_device = lender != CLEW_LENT_OUTPUT && is_device;
}

static void swap_mirrors(clew_context* context, int64_t number, int64_t other) {
  const mirror first = *mirror_at(context, number);
  *mirror_at(context, number) = *mirror_at(context, other), *mirror_at(context, other) = first;
}

/// Null on failure.
static void* room_on_host(clew_context* context, int64_t number) {
  mirror* m = mirror_at(context, number);
  const clew_slot* state = state_slot(context, number);
  if (state || m->lent_host) return state ? state->data : m->lent_host;
  return clew_grow((clew_workspace*)context, &m->host, m->bytes + 1, m->is_on_host) ? m->host.slot.data : NULL;
}

static void release_on_device(clew_context* context, mirror* m) {
  if (m->device) gpu_of(context)->driver->release(gpu_of(context)->driver, m->device);
  ((clew_workspace*)context)->bytes -= m->device_room;
  m->device = NULL, m->device_room = 0;
}

/// Null on failure. It grows as a slot does.
static void* room_on_device(clew_context* context, int64_t number) {
  clew_workspace* w = (clew_workspace*)context;
  gpu_work* g = gpu_of(context);
  mirror* m = mirror_at(context, number);
  const int64_t bytes = mirror_bytes(context, number), old = m->device_room;
  if (m->lent_device || (m->device && bytes <= old)) return m->lent_device ? m->lent_device : m->device;
  const int64_t ample = old + (m->is_on_device ? old : old / 4), wanted = bytes > ample ? bytes : ample;
  // Kernels in the queue may still use the old memory.
  if (m->device && !wait_for_device(context, false)) return NULL;
  if (!m->is_on_device) release_on_device(context, m);
  void* memory = NULL;
  if (!clew_allocate_on_device(w, g->driver, wanted, &memory)) return NULL;
  const bool has_moved =
      m->device_room == 0 ||
      (driver_did(context, "copy a tensor", g->driver->copy(g->driver, g->queue, memory, m->device, old)) &&
       finish_queue(context, false));
  if (!has_moved) return g->driver->release(g->driver, memory), NULL;
  release_on_device(context, m);
  w->bytes += m->device_room = wanted;
  return m->device = memory;
}

/// Adds to the queue what brings the host up to date. Null on failure.
static void* start_download(clew_context* context, int64_t number) {
  gpu_work* g = gpu_of(context);
  const mirror* m = mirror_at(context, number);
  void* host = room_on_host(context, number);
  const int64_t bytes = m->lent_device ? m->bytes : least_of(mirror_bytes(context, number), m->device_room);
  if (!host || m->is_on_host || !m->is_on_device || bytes == 0) return host;
  __atomic_add_fetch(&g->driver->copies, 1, __ATOMIC_RELAXED);
  void* device = m->lent_device ? m->lent_device : m->device;
  return finish_loops(context) &&
                 driver_did(context, "copy a tensor", g->driver->download(g->driver, g->queue, host, device, bytes))
             ? host
             : NULL;
}

static void* fetch_mirror(clew_context* context, int64_t number, int32_t writes) {
  mirror* m = mirror_at(context, number);
  void* host = start_download(context, number);
  // The host may rely on a check of what a kernel has seen. A failed call must not have changed the state.
  const bool needs_checks = m->is_on_device || (writes && state_slot(context, number));
  if (!host || (needs_checks && !wait_for_device(context, m->is_on_host || !m->is_on_device))) return NULL;
  m->is_on_host = true;
  if (writes) m->is_on_device = false;
  return host;
}

static void* send_mirror(clew_context* context, int64_t number, bool writes) {
  gpu_work* g = gpu_of(context);
  mirror* m = mirror_at(context, number);
  void* device = room_on_device(context, number);
  const int64_t bytes = mirror_bytes(context, number);
  if (device && m->is_on_host && !m->is_on_device && bytes > 0) {
    __atomic_add_fetch(&g->driver->copies, 1, __ATOMIC_RELAXED);
    const void* host = room_on_host(context, number);
    // Only an input is sure to stay as it is until the copy has been made.
    const bool lasts = m->lent_host && m->lender == CLEW_LENT_INPUT;
    if (!host || !finish_loops(context) ||
        !driver_did(context, "copy a tensor", g->driver->upload(g->driver, g->queue, device, host, bytes)) ||
        (!lasts && !wait_for_device(context, false)))
      return NULL;
  }
  if (!device) return NULL;
  m->is_on_device = true;
  if (writes) m->is_on_host = false;
  return device;
}

// Calls

static int32_t launch_kernel(clew_context* context, const clew_launch* launch) {
  gpu_work* g = gpu_of(context);
  if (launch->groups <= 0) return true;
  if (launch->groups > INT32_MAX)
    return clew_fail((clew_workspace*)context, CLEW_ERROR_DEVICE, "", "a kernel needs too many threads", NULL, 0);
  const int64_t* words = (const int64_t*)(launch + 1);
  void *memory[CLEW_MAX_GPU_ARGUMENTS], *arguments[CLEW_MAX_GPU_ARGUMENTS + 1];
  arguments[0] = (void*)&g->status;
  for (int64_t i = 0; i < launch->buffers; ++i) {
    const int64_t number = words[i] / CLEW_USES, use = words[i] % CLEW_USES;
    memory[i] = use == CLEW_READS_CONSTANT ? g->kernels->constants[number]
                                           : send_mirror(context, number, use == CLEW_WRITES_MIRROR);
    if (!memory[i] && use != CLEW_READS_CONSTANT) return false;
    arguments[i + 1] = (void*)&memory[i];
  }
  const int64_t count = launch->buffers + launch->symbols;
  for (int64_t i = launch->buffers; i < count; ++i) arguments[i + 1] = (void*)&words[i];
  if (launch->can_fail || g->unchecked > 0) ++g->unchecked;
  if (g->unchecked % MOST_LAUNCHES_BEHIND_A_LOOP == 0 && !finish_loops(context)) return false;
  return driver_did(context, "launch a kernel",
                    g->driver->launch(g->driver, g->queue, g->kernels->functions[launch->kernel], launch->groups,
                                      launch->threads, arguments, count + 1)) &&
         (g->unchecked < MOST_UNCHECKED_LAUNCHES || wait_for_device(context, true));
}

static bool have_mirrors(clew_workspace* w, int64_t count) {
  gpu_work* g = gpu_of(&w->context);
  if (count > g->mirror_count && !clew_grow(w, &g->mirrors, count * (int64_t)sizeof(mirror), true)) return false;
  for (; g->mirror_count < count; ++g->mirror_count) *mirror_at(&w->context, g->mirror_count) = (mirror){0};
  return true;
}

static int32_t begin_call(clew_context* context, const clew_kernels* kernels) {
  gpu_work* g = gpu_of(context);
  clew_driver* d = g->driver;
  if (!have_mirrors((clew_workspace*)context, kernels->code->mirrors)) return false;
  for (int64_t i = state_mirrors(context); i < g->mirror_count; ++i) {
    mirror* m = mirror_at(context, i);
    *m = (mirror){.host = m->host, .device = m->device, .device_room = m->device_room};
  }
  g->kernels = kernels, g->has_asked_to_stop = false;
  if (kernels->code->can_stop && !g->side_queue &&
      !driver_did(context, "open a queue", d->open_queue(d, &g->side_queue, true)))
    return false;
  if (!g->is_status_stale) return true;
  g->is_status_stale =
      !driver_did(context, "copy a status", d->upload(d, g->queue, g->status, g->words, sizeof g->words)) ||
      !finish_queue(context, false);
  return !g->is_status_stale;
}

static bool deliver_outputs(clew_context* context) {
  for (int64_t i = state_mirrors(context); i < gpu_of(context)->mirror_count; ++i) {
    const mirror* m = mirror_at(context, i);
    if (m->lender != CLEW_LENT_OUTPUT) continue;
    if (!(m->lent_device ? send_mirror(context, i, false) : start_download(context, i))) return false;
  }
  return true;
}

static int32_t end_call(clew_context* context, int32_t status) {
  gpu_work* g = gpu_of(context);
  if (status == CLEW_OK && !deliver_outputs(context)) status = CLEW_HOST_FAILED;
  if (!wait_for_device(context, false) && status == CLEW_OK) status = CLEW_HOST_FAILED;
  g->words[CLEW_GPU_STOP] = 0;
  if (g->words[CLEW_GPU_STATUS] == CLEW_OK) return status;
  // A kernel's failure came before any that the host has met since.
  status = (int32_t)g->words[CLEW_GPU_STATUS];
  __builtin_memcpy(context->details, g->words + CLEW_GPU_DETAILS, sizeof context->details);
  __builtin_memset(g->words, 0, sizeof g->words);
  g->is_status_stale = true;
  return status;
}

static void detach_device(clew_context* context) {
  clew_workspace* w = (clew_workspace*)context;
  gpu_work* g = gpu_of(context);
  clew_driver* d = g->driver;
  for (int64_t i = 0; i < g->mirror_count; ++i)
    release_on_device(context, mirror_at(context, i)), clew_empty(w, &mirror_at(context, i)->host);
  clew_empty(w, &g->mirrors);
  if (g->status) d->release(d, g->status);
  if (g->queue) d->close_queue(d, g->queue);
  if (g->side_queue) d->close_queue(d, g->side_queue);
  clew_release(&w->setup, g);
  context->gpu = NULL;
}

bool clew_attach_device(clew_workspace* w, clew_driver* driver) {
  clew_context* context = &w->context;
  if (context->gpu && gpu_of(context)->driver == driver) return true;
  if (context->gpu) detach_device(context);
  gpu_work* g = clew_allocate(&w->setup, sizeof(gpu_work));
  if (!g) return clew_fail(w, CLEW_ERROR_MEMORY, "", "there is not enough memory", NULL, 0);
  *g = (gpu_work){.calls = {reserve_mirror, lend_to_mirror, swap_mirrors, fetch_mirror, launch_kernel, wait_for_device,
                            begin_call, end_call, detach_device},
                  .driver = driver,
                  .is_status_stale = true};
  context->gpu = &g->calls;
  if (!driver_did(context, "open a queue", driver->open_queue(driver, &g->queue, false)) ||
      !clew_allocate_on_device(w, driver, sizeof g->words, &g->status) || !have_mirrors(w, state_mirrors(context)))
    return detach_device(context), false;
  for (int64_t i = 0; i < state_mirrors(context); i += CLEW_MIRRORS_OF_STATE) mirror_at(context, i)->is_on_host = true;
  return true;
}

void clew_set_ports_on_device(clew_workspace* w, const char* flags) { gpu_of(&w->context)->ports_on_device = flags; }
