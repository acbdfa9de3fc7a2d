// Runs the controller as a C library, with no allocator. It answers each line of the standard input, a state of four
// numbers, with a force. The library keeps its plan from one call to the next.
//
//   mpc --library out/mpc
//   cc host.c -Iout out/libmpc.a -lm -o host
//   echo 0 3.14159 0 0 | ./host
#include <stdio.h>

#include "mpc.h"

int main(void) {
  static char memory[MPC_MEMORY_BYTES];
  mpc_context* context = mpc_init(memory, sizeof memory, NULL);

  float state[4], force;
  int count;
  while ((count = scanf("%f %f %f %f", &state[0], &state[1], &state[2], &state[3])) == 4) {
    const mpc_inputs inputs = {.state = {.data = state}};
    mpc_outputs outputs = {.force = {.buffer = &force, .buffer_bytes = sizeof force}};
    if (mpc_run(context, &inputs, &outputs) != CLEW_SUCCESS) {
      fprintf(stderr, "%s\n", mpc_error(context));
      return 1;
    }
    if (printf("%.9g\n", force) < 0 || fflush(stdout) != 0) return 1;
  }
  if (count != EOF) fprintf(stderr, "a state is four numbers: position, angle, velocity and spin\n");
  return count != EOF;
}
