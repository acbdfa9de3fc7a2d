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

/// The digits, times ten to the power.
typedef struct decimal {
  uint64_t digits;
  int ten;
} decimal;

/// The shortest decimal that is within one part in `parts` of a whole number times two to the power. Some processors
/// have no doubles, so this keeps about 60 bits in an integer.
static decimal shortest_decimal(uint64_t digits, int two, uint64_t parts) {
  int ten = 1;
  for (; !(digits >> 60); --two) digits *= 2;
  for (; two > 0; --two, digits *= 2) {
    if (digits >> 63) digits /= 10, ++ten;
  }
  for (; two < 0; ++two, digits /= 2) {
    if (!(digits >> 60)) digits *= 10, --ten;
  }
  digits /= 10;
  const uint64_t slack = digits / parts;
  uint64_t unit = 1;
  for (; digits % (10 * unit) < slack || 10 * unit - digits % (10 * unit) < slack; ++ten) unit *= 10;
  return (decimal){(digits + unit / 2) / unit, ten};
}

/// With an exponent if it is tiny, or has more than `most_whole` digits before its point.
static void say_decimal(clew_workspace* w, decimal number, int most_whole) {
  int whole = number.ten + 1;
  uint64_t unit = 1;
  for (; number.digits / unit >= 10; ++whole) unit *= 10;
  const int exponent = whole > most_whole || whole < -3 ? whole - 1 : 0;
  whole -= exponent;
  for (int place = whole > 0 ? whole : 1; place > 0 || unit > 0; --place) {
    if (place == 0) say_character(w, '.');
    const bool is_padding = place > whole || unit == 0;
    say_character(w, (char)('0' + (is_padding ? 0 : number.digits / unit % 10)));
    if (!is_padding) unit /= 10;
  }
  if (exponent == 0) return;
  const int size = exponent < 0 ? -exponent : exponent;
  clew_say(w, exponent < 0 ? "e-" : "e+");
  if (size < 10) say_character(w, '0');
  clew_say_number(w, size);
}

static void say_real(clew_workspace* w, uint64_t bits, bool is_double) {
  const int fraction_bits = is_double ? 52 : 23, top = is_double ? 2047 : 255;
  const uint64_t one = UINT64_C(1) << fraction_bits, fraction = bits & (one - 1), most_parts = UINT64_C(1) << 50;
  const int exponent = (int)(bits >> fraction_bits) & top;
  if (bits >> (is_double ? 63 : 31)) say_character(w, '-');
  if (exponent == top || (exponent == 0 && fraction == 0)) {
    clew_say(w, exponent == 0 ? "0" : fraction == 0 ? "inf" : "nan");
    return;
  }
  // Half a step either way reads as the same number, and the step below a power of two is half as long.
  const uint64_t whole = exponent > 0 ? one + fraction : fraction, parts = whole * (fraction == 0 ? 4 : 2);
  const int two = (exponent > 0 ? exponent : 1) - top / 2 - fraction_bits;
  say_decimal(w, shortest_decimal(whole, two, parts < most_parts ? parts : most_parts), is_double ? 16 : 7);
}

static void say_element(clew_workspace* w, int letter, int64_t bits) {
  if (letter == 'f' || letter == 'd') {
    say_real(w, (uint64_t)bits, letter == 'd');
  } else if (letter == 'b') {
    clew_say(w, bits ? "true" : "false");
  } else if (letter == 'u' && bits < 0) {
    clew_say_number(w, (int64_t)((uint64_t)bits / 10));
    say_character(w, (char)('0' + (uint64_t)bits % 10));
  } else {
    clew_say_number(w, bits);
  }
}

/// Fills a slot that has a letter, and gives how many numbers that took. A library with no such slot leaves this out.
static __attribute__((noinline)) int64_t say_value(clew_workspace* w, char letter, const int64_t* numbers,
                                                   int64_t count) {
  const bool is_list = letter < 'a';
  const int64_t taken = letter == '{' ? 0 : is_list ? 1 + CLEW_ELEMENTS_SHOWN : 1;
  if (taken == 0 || taken > count) return say_character(w, taken == 0 ? '{' : '?'), taken == 0 ? 0 : count;
  const int64_t size = is_list ? *numbers++ : 1;
  if (is_list) say_character(w, '[');
  for (int64_t i = 0; i < size && i <= CLEW_ELEMENTS_SHOWN; ++i) {
    if (i > 0) clew_say(w, ", ");
    i < CLEW_ELEMENTS_SHOWN ? say_element(w, is_list ? letter - 'A' + 'a' : letter, numbers[i]) : clew_say(w, "...");
  }
  if (is_list) say_character(w, ']');
  return taken;
}

bool clew_fail(clew_workspace* w, clew_status status, const char* start, const char* rest, const int64_t* numbers,
               int64_t count) {
  w->status = status;
  if (!w->message) return false;
  *(w->message_end = w->message) = 0;
  clew_say(w, start);
  for (; *rest; ++rest) {
    if (rest[0] == '{' && rest[1] == '}') {
      count-- > 0 ? clew_say_number(w, *numbers++) : clew_say(w, "?");
      ++rest;
    } else if (rest[0] == '{' && rest[1] && rest[2] == '}') {
      const int64_t taken = say_value(w, rest[1], numbers, count);
      numbers += taken, count -= taken, rest += 2;
    } else {
      say_character(w, *rest);
    }
  }
  return false;
}
