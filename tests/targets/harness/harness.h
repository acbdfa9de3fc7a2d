// What a generated caller needs. It includes no header of a C library, as some targets have none here.
#ifndef HARNESS_H
#define HARNESS_H

#include <stddef.h>

// Each platform has its own.
void print(const char* text);
_Noreturn void fail(const char* why);
// Makes the call. A platform that can tell what it costs prints that under `label`.
void measure(const char* label, void (*call)(void));

// Prints a line with the label and the bytes in hexadecimal.
void report(const char* label, const void* data, size_t bytes);

#endif
