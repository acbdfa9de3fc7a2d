#include <stdio.h>

#include "model_2x.h"

int main(void) {
  const float x[] = {1, 2};
  const model_2x_inputs in = {.x = {x, {2}}};
  model_2x_outputs out = {0};
  model_2x_context* context = model_2x_new(NULL);
  if (model_2x_run(context, &in, &out) != CLEW_SUCCESS) return 1;
  printf("%g %g\n", out.y.data[0], out.y.data[1]);
  model_2x_free(context);
}
