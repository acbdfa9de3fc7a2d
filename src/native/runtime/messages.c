// Why a call failed, in words. Whatever does not fit is cut off.
#include "native/runtime/runtime.h"

static void say_character(clew_workspace* w, char character) {
  if (w->message_end + 1 == w->message + w->message_bytes) return;
  *w->message_end++ = character;
  *w->message_end = 0;
}

void clew_say(clew_workspace* w, const char* text) {
  while (*text) say_character(w, *text++);
}

void clew_say_number(clew_workspace* w, int64_t number) {
  char text[sizeof "-9223372036854775808"] = "";
  char* first = text + sizeof text - 1;
  uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
  do *--first = (char)('0' + rest % 10);
  while ((rest /= 10) > 0);
  if (number < 0) *--first = '-';
  clew_say(w, first);
}

bool clew_fail(clew_workspace* w, clew_status status, const char* start, const char* rest, const int64_t* numbers,
               int64_t count) {
  w->status = status;
  if (!w->message) return false;
  *(w->message_end = w->message) = 0;
  clew_say(w, start);
  for (; *rest; ++rest) {
    if (rest[0] != '{' || rest[1] != '}') {
      say_character(w, *rest);
      continue;
    }
    count-- > 0 ? clew_say_number(w, *numbers++) : clew_say(w, "?");
    ++rest;
  }
  return false;
}
