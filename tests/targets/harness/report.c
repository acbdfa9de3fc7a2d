#include "harness.h"

void report(const char* label, const void* data, size_t bytes) {
  print(label);
  print(" ");
  for (const unsigned char* next = data; bytes > 0;) {
    char text[129];
    size_t length = 0;
    for (; bytes > 0 && length + 2 < sizeof text; --bytes, ++next) {
      text[length++] = "0123456789abcdef"[*next >> 4];
      text[length++] = "0123456789abcdef"[*next & 15];
    }
    text[length] = 0;
    print(text);
  }
  print("\n");
}
