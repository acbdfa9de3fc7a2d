// The parameters of a quantized type, and the rules that they obey at compile time and at run time alike.
#pragma once

#include <limits>
#include <span>

#include "clew/type.h"

namespace clew {

struct Type::Encoding {
  Kind kind = Kind::unknown;
  /// The bits in use: of a number, with its exponent, or of all the members of a word.
  int bits = 0;
  /// The width of the words that a tensor of this type holds.
  int word_bits = 32;
  /// Of a number.
  bool is_signed = false;
  DType compute = DType::undefined;
  int exponent_bits = 0;
  double scale = 0;
  /// The members of a bit struct, or the elements of a quant array.
  int count = 0;

  struct Member;

  constexpr bool operator==(const Encoding&) const = default;
  constexpr bool is_number() const { return compute != DType::undefined; }
  /// Of a float: the fraction without its sign.
  constexpr int mantissa_bits() const { return bits - exponent_bits - (is_signed ? 1 : 0); }
  /// How many elements along a tensor's last axis share a word.
  constexpr int per_word() const { return is_number() ? word_bits / bits : 1; }

  static constexpr Encoding of_int(int bits, bool is_signed, DType compute) {
    if (compute == DType::undefined) compute = is_signed ? DType::int32 : DType::uint32;
    if (bits < 1 || bits > 32) impossible("a quant int has 1 to 32 bits");
    if (!is_integer(compute) || bits_of(compute) < 8)
      impossible("a quant int computes in an integer of 8 bits or more");
    if (bits > bits_of(compute)) impossible("a quant int is no wider than its compute type");
    return {.kind = Kind::quant_int, .bits = bits, .is_signed = is_signed, .compute = compute};
  }

  static constexpr Encoding of_fixed(int bits, bool is_signed, double scale, DType compute) {
    if (bits < 1 || bits > 32) impossible("a quant fixed has 1 to 32 bits");
    if (compute != DType::float32 && compute != DType::float64) impossible("a quant fixed computes in float or double");
    const double least =
        compute == DType::float32 ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
    if (!(scale >= least && scale <= 1 / least)) impossible("a scale is positive, and within its compute type's range");
    return {.kind = Kind::quant_fixed, .bits = bits, .is_signed = is_signed, .compute = compute, .scale = scale};
  }

  static constexpr Encoding of_float(int exponent_bits, int fraction_bits, bool is_signed) {
    if (exponent_bits < 2 || exponent_bits > 8) impossible("a quant float has 2 to 8 exponent bits");
    if (fraction_bits < 1 || fraction_bits > (is_signed ? 24 : 23)) {
      impossible("a quant float has 1 to 23 fraction bits, or 24 with a sign");
    }
    return {.kind = Kind::quant_float,
            .bits = exponent_bits + fraction_bits,
            .is_signed = is_signed,
            .compute = DType::float32,
            .exponent_bits = exponent_bits};
  }

  /// A `word_bits` of 0 picks the narrowest word that is wide enough.
  static constexpr Encoding of_struct(int word_bits, std::span<const Member> members);
  static constexpr Encoding of_array(int word_bits, const Encoding& element, int count) {
    if (count < 1 || count > 64) impossible("a quant array has 1 to 64 elements");
    return of_word(Kind::quant_array, word_bits, count * element.bits, count);
  }

 private:
  static constexpr Encoding of_word(Kind kind, int word_bits, int bits, int count) {
    if (word_bits == 0) word_bits = bits <= 8 ? 8 : bits <= 16 ? 16 : bits <= 32 ? 32 : 64;
    if (word_bits != 8 && word_bits != 16 && word_bits != 32 && word_bits != 64) {
      impossible("a word has 8, 16, 32 or 64 bits");
    }
    if (bits > word_bits) impossible("the members have more bits than their word");
    return {.kind = kind, .bits = bits, .word_bits = word_bits, .count = count};
  }

  /// Throws. It is not constexpr, so a C++ type that gets here does not compile, and the compiler quotes the rule.
  [[noreturn]] static void impossible(const char* rule);
};

struct Type::Encoding::Member {
  Encoding number;
  int exponent_group = 0;
};

constexpr Type::Encoding Type::Encoding::of_struct(int word_bits, std::span<const Member> members) {
  if (members.empty() || members.size() > 64) impossible("a bit struct has 1 to 64 members");
  int bits = 0;
  for (const Member& member : members) {
    const Encoding& number = member.number;
    bits += number.bits;
    if (member.exponent_group == 0) continue;
    if (number.kind != Kind::quant_float) impossible("only floats can share an exponent");
    if (number.mantissa_bits() < 1) impossible("a float that shares an exponent needs a digit besides its sign");
    const Member* first = nullptr;
    int sharers = 0;
    for (const Member& other : members) {
      if (other.exponent_group == member.exponent_group && sharers++ == 0) first = &other;
    }
    if (sharers < 2) impossible("it takes two floats to share an exponent");
    if (first->number.exponent_bits != number.exponent_bits)
      impossible("floats that share an exponent agree on its width");
    if (first != &member) bits -= number.exponent_bits;
  }
  return of_word(Kind::bit_struct, word_bits, bits, static_cast<int>(members.size()));
}

}  // namespace clew
