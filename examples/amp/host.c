// Runs the amplifier as a C library, with no allocator, on raw floats from the standard input to the standard output.
//
//   amp --library out/amp
//   cc host.c -Iout out/libamp.a -lm -o host
//   sox guitar.wav -t f32 -r 48000 -c 1 - | ./host | play -t f32 -r 48000 -c 1 -
#include <stdio.h>

#include "amp.h"

enum { block = 64 };

int main(void) {
  static char memory[AMP_MEMORY_BYTES];
  amp_context* context = amp_init(memory, sizeof memory, NULL);

  float dry[block], wet[block];
  for (size_t count; (count = fread(dry, sizeof *dry, block, stdin)) > 0;) {
    const amp_inputs inputs = {.x = {dry, {(int64_t)count}}};
    amp_outputs outputs = {.y = {.buffer = wet, .buffer_bytes = sizeof wet}};
    if (amp_run(context, &inputs, &outputs) != CLEW_SUCCESS) {
      fprintf(stderr, "%s\n", amp_error(context));
      return 1;
    }
    if (fwrite(wet, sizeof *wet, count, stdout) != count) return 1;
  }
  return ferror(stdin) || fflush(stdout) != 0;
}
