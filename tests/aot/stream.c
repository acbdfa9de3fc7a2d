// Runs the library "echo", which has state and fixed memory, on blocks of random sizes. Any system
// call ends the process, and so does any allocation. Exits with 0 if all is right.
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "echo.h"

enum { MOST = 512, DELAY = 100, BLOCKS = 100000 };

long syscall(long number, ...);

// What the library would call to allocate.
void* aligned_alloc(size_t alignment, size_t size) { return (void)alignment, (void)size, abort(), NULL; }

/// y is x of DELAY samples ago, plus the number of blocks so far.
static int run_blocks(echo_context* context) {
  static float block[MOST + 1], expected[MOST + 1], line[DELAY];
  unsigned random = 1, at = 0, blocks = 0;
  for (int i = 0; i < BLOCKS; ++i) {
    const int64_t count =
        i % 1000 == 7 ? MOST + 1 : (int64_t)((random = random * 1103515245 + 12345) >> 8) % (MOST + 1);
    for (int64_t j = 0; j < count; ++j) block[j] = (float)((i + j) % 251);
    for (int64_t j = 0; j < count && count <= MOST; ++j, at = (at + 1) % DELAY)
      expected[j] = line[at] + (float)blocks, line[at] = block[j];

    const echo_inputs in = {.x = {block, {count}}};
    echo_outputs out = {.y = {.buffer = block, .buffer_bytes = sizeof block}};
    const clew_status status = echo_run(context, &in, &out);
    if (status != (count > MOST ? CLEW_ERROR_ARGUMENT : CLEW_SUCCESS)) return 2;
    if (count > MOST) continue;
    if (out.y.shape[0] != count || out.y.data != block) return 3;
    for (int64_t j = 0; j < count; ++j) {
      if (block[j] != expected[j]) return 4;
    }
    if (++blocks < 5000) continue;
    echo_reset(context);
    for (int j = 0; j < DELAY; ++j) line[j] = 0;
    blocks = 0;
  }
  return 0;
}

int main(void) {
  static char memory[ECHO_MEMORY_BYTES + 2];
  if (echo_init(memory, ECHO_MEMORY_BYTES - 1, NULL)) return 5;
  memory[0] = memory[ECHO_MEMORY_BYTES + 1] = 42;
  echo_context* context = echo_init(memory + 1, ECHO_MEMORY_BYTES, NULL);
  // This mode leaves only read, write and exit, none of which the library imports.
  if (!context || prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) return 6;
  const int status = run_blocks(context);
  return (int)syscall(SYS_exit, memory[0] == 42 && memory[ECHO_MEMORY_BYTES + 1] == 42 ? status : 7);
}
