#include <stdio.h>

#include "model_2x.h"
#include "sums.h"

int main(void) {
  const float x[] = {1, 2};
  const model_2x_inputs in = {.x = {x, {2}}};
  model_2x_outputs out = {0};
  model_2x_context* context = model_2x_new(NULL);
  if (model_2x_run(context, &in, &out) != CLEW_SUCCESS) return 1;
  printf("%g %g\n", out.y.data[0], out.y.data[1]);
  model_2x_free(context);

  static char memory[SUMS_MEMORY_BYTES];
  sums_context* sums = sums_init(memory, sizeof memory, NULL);
  sums_outputs sum = {0};
  for (int call = 0; call < 2; ++call) sums_run(sums, &(sums_inputs){.x = {x, {2}}}, &sum);
  return sum.y.data && sum.y.data[1] == 4 ? 0 : 1;
}
