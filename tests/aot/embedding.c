// A program that embeds several models, and checks all that a caller may supply. test_embedding.py defines them.
#define _POSIX_C_SOURCE 200809L
#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "growing.h"
#include "noise.h"
#include "pair.h"
#include "reverse.h"

static int allocations, live, allowed = 1 << 30;

static void* allocate(void* user, size_t alignment, size_t bytes) {
  void* memory = NULL;
  assert(user == &live && bytes % alignment == 0);
  if (allocations >= allowed || posix_memalign(&memory, alignment, bytes) != 0) return NULL;
  ++allocations, ++live;
  return memset(memory, 0xff, bytes);
}

static void release(void* user, void* memory) {
  --*(int*)user;
  free(memory);
}

static const clew_setup counted = {.user = &live, .allocate = allocate, .release = release};

typedef struct part {
  void (*task)(void*, int64_t);
  void* job;
  int64_t number;
} part;

static void* run_part(void* each) {
  // A pool's threads have a mode of their own.
  fesetround(FE_DOWNWARD);
  ((part*)each)->task(((part*)each)->job, ((part*)each)->number);
  volatile float one = 1;
  assert(one - 0x1p-40F < 1);
  return NULL;
}

static void parallel_for(void* user, void (*task)(void*, int64_t), void* job, int64_t parts) {
  pthread_t threads[3];
  part each[3];
  assert(parts == 3);
  for (int64_t i = 0; i < parts; ++i) {
    each[i] = (part){task, job, i};
    assert(pthread_create(&threads[i], NULL, run_part, &each[i]) == 0);
  }
  for (int64_t i = 0; i < parts; ++i) pthread_join(threads[i], NULL);
  ++*(int*)user;
}

enum { MANY = 1 << 20 };
static float ramp[MANY];

static void check_threads(void) {
  int jobs = 0;
  reverse_context* context = reverse_new(&(clew_setup){.user = &jobs, .parallel_for = parallel_for, .threads = 3});
  reverse_outputs out = {0};
  assert(reverse_run(context, &(reverse_inputs){.x = {ramp, {MANY}}}, &out) == CLEW_SUCCESS);
  assert(jobs > 0 && out.y.shape[0] == MANY);
  for (int i = 0; i < MANY; ++i) assert(out.y.data[i] == MANY - i);
  reverse_free(context);
}

static void check_rounding(void) {
  static float tiny[MANY];
  for (int i = 0; i < MANY; ++i) tiny[i] = 0x1p-40F;
  int jobs = 0;
  reverse_context* context = reverse_new(&(clew_setup){.user = &jobs, .parallel_for = parallel_for, .threads = 3});
  reverse_outputs out = {0};
  fesetround(FE_UPWARD);
  assert(reverse_run(context, &(reverse_inputs){.x = {tiny, {MANY}}}, &out) == CLEW_SUCCESS && jobs > 0);
  fesetround(FE_TONEAREST);
  for (int i = 0; i < MANY; ++i) assert(out.y.data[i] == 1 + 0x1p-23F);
  reverse_free(context);
}

static void check_overlapping_buffers(void) {
  pair_context* context = pair_new(NULL);
  const pair_inputs in = {.x = {ramp + 1, {4}}};
  for (int a = 0; a <= 8; ++a) {
    float memory[12] = {0};
    pair_outputs out = {.a = {.buffer = memory + a, .buffer_bytes = 16},
                        .b = {.buffer = memory + 4, .buffer_bytes = 16}};
    if (a == 0 || a == 8) {
      assert(pair_run(context, &in, &out) == CLEW_SUCCESS && memory[a + 3] == -4 && memory[7] == 16);
      continue;
    }
    assert(pair_run(context, &in, &out) == CLEW_ERROR_ARGUMENT && memory[a] == 0 && memory[4] == 0);
    assert(!strcmp(pair_error(context), "the output 'a' would overwrite the output 'b'"));
  }
  pair_outputs out = {0};
  assert(pair_run(context, &in, &out) == CLEW_SUCCESS);
  out.b.buffer = (float*)out.a.data, out.b.buffer_bytes = 16;
  assert(pair_run(context, &in, &out) == CLEW_ERROR_ARGUMENT);
  pair_free(context);
}

static void check_buffers(void) {
  reverse_context* context = reverse_new(&counted);
  float buffer[100];
  reverse_outputs out = {.y = {.buffer = buffer, .buffer_bytes = sizeof buffer}};
  const int before = allocations;
  assert(reverse_run(context, &(reverse_inputs){.x = {ramp, {100}}}, &out) == CLEW_SUCCESS);
  assert(out.y.data == buffer && buffer[0] == 100 && allocations == before);

  assert(reverse_run(context, &(reverse_inputs){.x = {ramp, {101}}}, &out) == CLEW_ERROR_BUFFER);
  assert(!out.y.data && out.y.shape[0] == 101);
  assert(!strcmp(reverse_error(context), "the output 'y' takes 404 bytes, but its buffer has 400"));
  assert(reverse_run(context, &(reverse_inputs){.x = {buffer + 9, {10}}}, &out) == CLEW_SUCCESS);
  assert(out.y.data == buffer && buffer[0] == 83 && buffer[9] == 92);
  reverse_free(context);
}

static void check_arguments(void) {
  reverse_context* context = reverse_new(NULL);
  reverse_outputs out = {0};
  assert(reverse_run(context, NULL, &out) == CLEW_ERROR_ARGUMENT);
  assert(!strcmp(reverse_error(context), "the inputs are null"));
  assert(reverse_run(context, &(reverse_inputs){.x = {NULL, {1}}}, &out) == CLEW_ERROR_ARGUMENT);
  assert(!strcmp(reverse_error(context), "the input 'x' has no data"));
  assert(reverse_run(context, &(reverse_inputs){.x = {ramp, {-1}}}, &out) == CLEW_ERROR_ARGUMENT);
  assert(!strcmp(reverse_error(context),
                 "the input 'x' must be float[n], but has the shape [-1], which no tensor can have"));
  assert(reverse_run(context, &(reverse_inputs){.x = {ramp, {INT64_MAX}}}, &out) == CLEW_ERROR_ARGUMENT);
  assert(reverse_run(context, &(reverse_inputs){.x = {NULL, {0}}}, &out) == CLEW_SUCCESS);
  assert(out.y.shape[0] == 0 && !*reverse_error(context));
  reverse_free(context);
}

static void check_feedback(void) {
  reverse_context* context = reverse_new(&counted);
  reverse_outputs out = {.y = {.data = ramp}};
  const int before = allocations;
  for (int i = 0; i < 6; ++i)
    assert(reverse_run(context, &(reverse_inputs){.x = {out.y.data, {1000}}}, &out) == CLEW_SUCCESS);
  for (int i = 0; i < 1000; ++i) assert(out.y.data[i] == i + 6);
  assert(allocations == before + 2);
  reverse_free(context);
}

static clew_status run_growing(growing_context* context, int64_t trips) {
  growing_outputs out = {0};
  const clew_status status = growing_run(context, &(growing_inputs){.trips = {&trips}, .x = {ramp, {300}}}, &out);
  assert(status != CLEW_SUCCESS || (out.y.shape[0] == 300 << trips && out.y.data[0] == (trips % 2 ? 299 : 0)));
  return status;
}

static void check_repeats(void) {
  for (int64_t trips = 0; trips < 6; ++trips) {
    growing_context* context = growing_new(&counted);
    assert(run_growing(context, trips) == CLEW_SUCCESS);
    const int before = allocations;
    for (int i = 0; i < 3; ++i) assert(run_growing(context, trips) == CLEW_SUCCESS);
    assert(allocations == before);
    growing_free(context);
  }
}

/// Fails each allocation in turn.
static void check_no_memory(void) {
  for (clew_status status = CLEW_ERROR_MEMORY, granted = 0; status != CLEW_SUCCESS; ++granted) {
    allowed = allocations + granted;
    growing_context* context = growing_new(&counted);
    status = run_growing(context, 5);
    assert(status == CLEW_ERROR_MEMORY ? !!strstr(growing_error(context), "not enough memory") : granted > 3);
    allowed = 1 << 30;
    assert(!context || run_growing(context, 5) == CLEW_SUCCESS);
    growing_free(context);
  }
}

static void check_stop(void) {
  int32_t stop = 1;
  growing_context* context = growing_new(&(clew_setup){.stop = &stop});
  assert(run_growing(context, 2) == CLEW_ERROR_STOPPED && !strcmp(growing_error(context), "the call was stopped"));
  stop = 0;
  assert(run_growing(context, 2) == CLEW_SUCCESS);
  growing_free(context);
}

static double draw(uint64_t seed, int calls) {
  noise_context* context = noise_new(&(clew_setup){.seed = seed});
  noise_outputs out = {0};
  while (calls-- > 0) assert(noise_run(context, NULL, &out) == CLEW_SUCCESS);
  const double drawn = out.y.data[0];
  noise_free(context);
  return drawn;
}

static void check_fork(void) {
  noise_context* context = noise_new(NULL);
  noise_outputs out = {0};
  int ends[2];
  assert(noise_run(context, NULL, &out) == CLEW_SUCCESS && pipe(ends) == 0);
  const pid_t child = fork();
  assert(noise_run(context, NULL, &out) == CLEW_SUCCESS);
  if (child == 0) _exit(write(ends[1], out.y.data, sizeof(double)) != sizeof(double));
  double theirs = 0;
  assert(wait(NULL) == child && close(ends[1]) == 0 && read(ends[0], &theirs, sizeof theirs) == sizeof theirs);
  assert(theirs != out.y.data[0]);
  noise_free(context);
}

int main(void) {
  for (int i = 0; i < MANY; ++i) ramp[i] = i;
  check_threads();
  check_rounding();
  check_buffers();
  check_overlapping_buffers();
  check_arguments();
  check_feedback();
  check_repeats();
  check_no_memory();
  check_stop();
  check_fork();
  assert(draw(7, 1) == draw(7, 1) && draw(7, 1) != draw(7, 2) && draw(7, 1) != draw(8, 1) && draw(0, 1) != draw(0, 1));
  assert(live == 0);
  return 0;
}
