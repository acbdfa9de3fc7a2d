// The harness on an operating system.
#include "harness.h"

int putchar(int character);
_Noreturn void exit(int status);

void print(const char* text) {
  while (*text) putchar(*text++);
}

void fail(const char* why) {
  print(why);
  exit(1);
}

void measure(const char* label, void (*call)(void)) {
  (void)label;
  call();
}
