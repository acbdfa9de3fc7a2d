// call INPUT_FILE OUTPUT_FILE SECONDS SIZE...
// Runs the library "model", whose ports are named INPUT and OUTPUT, on raw elements. Prints the microseconds that a
// call takes, as `clew bench` finds them: the median over batches that last at least 50 microseconds.
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "model.h"

#define RANK(tensor) (sizeof tensor.shape / sizeof *tensor.shape)

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * now.tv_sec + 1e-3 * now.tv_nsec;
}

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double time_calls(model_context* context, const model_inputs* in, model_outputs* out, double seconds) {
  enum { MOST = 1 << 16 };
  static double samples[MOST];
  size_t count = 0, calls = 1;
  for (double spent = 0; spent < 1e6 * seconds && count < MOST;) {
    const double start = microseconds();
    for (size_t i = 0; i < calls; ++i) model_run(context, in, out);
    const double batch = microseconds() - start;
    if (batch < 50) {
      calls *= 2;
    } else {
      samples[count++] = batch / calls;
      spent += batch;
    }
  }
  qsort(samples, count, sizeof *samples, compare);
  return samples[count / 2];
}

int main(int argc, char** argv) {
  model_inputs in;
  model_outputs out = {0};
  if ((size_t)argc != 4 + RANK(in.INPUT)) return 2;
  size_t bytes = sizeof *in.INPUT.data;
  for (size_t axis = 0; axis < RANK(in.INPUT); ++axis) bytes *= in.INPUT.shape[axis] = atol(argv[4 + axis]);
  void* elements = NULL;
  FILE* file = fopen(argv[1], "rb");
  if (!file || posix_memalign(&elements, 64, bytes) != 0 || fread(elements, 1, bytes, file) != bytes) return 2;
  in.INPUT.data = elements;

  model_context* context = model_new(NULL);
  if (model_run(context, &in, &out) != CLEW_SUCCESS) {
    fprintf(stderr, "%s\n", model_error(context));
    return 1;
  }
  printf("%f\n", time_calls(context, &in, &out, atof(argv[3])));

  bytes = sizeof *out.OUTPUT.data;
  for (size_t axis = 0; axis < RANK(out.OUTPUT); ++axis) bytes *= out.OUTPUT.shape[axis];
  file = freopen(argv[2], "wb", file);
  if (!file || fwrite(out.OUTPUT.data, 1, bytes, file) != bytes || fclose(file) != 0) return 2;
  model_free(context);
  return 0;
}
