#include "quant/codec.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "quant/layout.h"

namespace clew::quant {
namespace {

using Encoding = Type::Encoding;
using Kind = Type::Kind;
using enum Primitive;

constexpr int float_mantissa_bits = 23, float_bias = 127, float_top_exponent = 255;
constexpr int64_t infinity_bits = 0x7f800000, nan_bits = 0x7fc00000;

int64_t ones(int count) { return (int64_t{1} << count) - 1; }

/// A register with C++ operators. A literal takes the type of the other operand.
class Number {
 public:
  Number(Machine& machine, Machine::Register held) : machine_(&machine), held_(held) {}

  Machine::Register held() const { return held_; }
  DType type() const { return held_.type; }

  Number like(Number other) const { return other; }
  Number like(std::integral auto value) const { return {*machine_, machine_->integer(type(), value)}; }
  Number like(double value) const { return {*machine_, machine_->real(type(), value)}; }

  template <class... Numbers>
  Number apply(Primitive primitive, DType result, Numbers... others) const {
    return {*machine_, machine_->apply(primitive, result, std::array{held_, others.held_...})};
  }
  Number as(DType to) const { return to == type() ? *this : apply(convert, to); }

  Number operator+(auto b) const { return apply(add, type(), like(b)); }
  Number operator-(auto b) const { return apply(subtract, type(), like(b)); }
  Number operator*(auto b) const { return apply(multiply, type(), like(b)); }
  Number operator&(auto b) const { return apply(bit_and, type(), like(b)); }
  Number operator|(auto b) const { return apply(bit_or, type(), like(b)); }
  Number operator<(auto b) const { return apply(less, DType::boolean, like(b)); }
  Number operator>(auto b) const { return like(b) < *this; }
  Number operator>>(Number count) const { return apply(shift_right, type(), count); }
  Number operator>>(int count) const { return count == 0 ? *this : *this >> like(count); }
  Number operator<<(int count) const { return count == 0 ? *this : apply(shift_left, type(), like(count)); }
  Number is(auto b) const { return apply(equal, DType::boolean, like(b)); }
  Number at_most(auto b) const { return apply(min, type(), like(b)); }
  Number at_least(auto b) const { return apply(max, type(), like(b)); }
  /// This number, or `other` where the condition holds.
  Number unless(Number condition, auto other) const { return condition.apply(select, type(), like(other), *this); }

 private:
  Machine* machine_;
  Machine::Register held_;
};

/// The integer that the low bits stand for, as int32 or uint32.
Number extended(Number digits, const Encoding& type) {
  if (!type.is_signed) return type.bits < 32 && is_real(type.compute) ? digits.as(DType::int32) : digits;
  const int64_t sign = int64_t{1} << (type.bits - 1);
  return (type.bits == 32 ? digits : ((digits + sign) & ones(type.bits)) - sign).as(DType::int32);
}

Number store_fixed(Number x, const Encoding& type) {
  const double end = std::ldexp(1.0, type.bits - (type.is_signed ? 1 : 0)), lowest = type.is_signed ? -end : 0;
  const double highest = x.type() == DType::float32 ? std::nextafter(static_cast<float>(end), 0.0F) : end - 1;
  const Number product = x * (1 / type.scale);
  // Dropping NaN between the product and the sum also keeps the two from fusing.
  const Number t = x.like(0.0).unless(product.is(product), product);
  const Number rounded = t + t.like(0.5).unless(t < 0.0, -0.5);
  const DType whole = end > 0x1p31 ? DType::uint32 : DType::int32;
  Number q = rounded.at_least(lowest).at_most(highest).as(whole).as(DType::uint32);
  // Float cannot hold the top of a wide range.
  if (highest < end - 1) q = q.unless(rounded > highest, static_cast<int64_t>(end) - 1);
  return type.is_signed ? q & ones(type.bits) : q;
}

/// What a float's exponent exceeds the stored one by.
int64_t rebias(const Encoding& type) { return float_bias - ones(type.exponent_bits - 1); }
bool has_specials(const Encoding& type) { return type.exponent_bits == 8; }

/// The bits of |x|, once what the type cannot hold is taken out. Integers order them as floats would.
Number magnitude(Number x, const Encoding& type, bool has_nan) {
  const Number bits = x.apply(magnitude_bits, DType::uint32);
  const Number kept =
      (type.is_signed ? bits : bits.unless(x < 0.0, 0)).unless(bits > infinity_bits, has_nan ? nan_bits : 0);
  if (has_specials(type)) return kept;
  return kept.at_most(((rebias(type) + ones(type.exponent_bits) + 1) << float_mantissa_bits) - 1);
}

Number with_sign(Number digits, Number x, const Encoding& type) {
  return type.is_signed ? digits.unless(x < 0.0, digits | (int64_t{1} << type.mantissa_bits())) : digits;
}

Number store_float(Number x, const Encoding& type) {
  const int m = type.mantissa_bits(), dropped = float_mantissa_bits - m;
  const Number bits = magnitude(x, type, has_specials(type) && m > 0);
  // Adding half a step to the bits rounds away from zero, and carries into the exponent.
  const int64_t half = (int64_t{1} << dropped) / 2;
  const Number both =
      ((bits + (half - (rebias(type) << float_mantissa_bits))) >> dropped).at_most(ones(type.exponent_bits + m));
  const Number stored = (with_sign(both & ones(m), x, type) << type.exponent_bits) | (both >> m);
  return stored.unless(bits < ((rebias(type) + 1) << float_mantissa_bits), 0);
}

Number load_float(Number field, const Encoding& type) {
  const int m = type.mantissa_bits();
  const Number exponent = field & ones(type.exponent_bits), digits = field >> type.exponent_bits;
  Number bits = ((exponent + rebias(type)) << float_mantissa_bits) | ((digits & ones(m)) << (float_mantissa_bits - m));
  if (type.is_signed) bits = bits | ((digits >> m) << 31);
  return bits.unless(exponent.is(0), 0).apply(from_bits, DType::float32);
}

Number store(Number x, const Encoding& type) {
  if (type.kind == Kind::quant_int) return x.as(DType::uint32) & ones(type.bits);
  return type.kind == Kind::quant_fixed ? store_fixed(x, type) : store_float(x, type);
}

Number bits_at(Number word, int offset, int count) { return (word >> offset).as(DType::uint32) & ones(count); }

Number load_shared(Number word, const Field& field) {
  const Encoding& type = field.number;
  const int m = type.mantissa_bits();
  const Number exponent = bits_at(word, field.exponent_offset, type.exponent_bits);
  const Number digits = bits_at(word, field.offset, m);
  Number power = ((exponent + rebias(type)) << float_mantissa_bits).unless(exponent.is(0), 0);
  if (has_specials(type)) {
    // Under the top exponent, the leading digit alone is infinity and more is NaN.
    const Number special = power.like(infinity_bits).unless(digits > (int64_t{1} << (m - 1)), nan_bits);
    power = power.unless(exponent.is(float_top_exponent), special.unless(digits.is(0), 0));
  }
  Number whole = digits.unless(exponent.is(0), 0).as(DType::int32);
  if (type.is_signed) whole = whole.unless(bits_at(word, field.offset + m, 1) > 0, whole.like(0) - whole);
  return whole.as(DType::float32) * std::ldexp(1.0, 1 - m) * power.apply(from_bits, DType::float32);
}

Number load(Number word, const Field& field) {
  if (field.shares_exponent()) return load_shared(word, field);
  const Encoding& type = field.number;
  const Number bits = bits_at(word, field.offset, field.bits);
  if (type.kind == Kind::quant_float) return load_float(bits, type);
  const Number value = extended(bits, type).as(type.compute);
  return type.kind == Kind::quant_fixed ? value * type.scale : value;
}

/// A number's bits, and their place in the word.
struct Placed {
  Number bits;
  int offset, count;
};

struct Write {
  Field field;
  Number value;
};

void store_shared(const std::vector<Write>& group, std::vector<Placed>& placed) {
  const Field& first = group.front().field;
  std::vector<Number> magnitudes;
  for (const auto& [field, x] : group) {
    magnitudes.push_back(magnitude(x, field.number, has_specials(field.number) && field.number.mantissa_bits() > 1));
  }
  Number largest = magnitudes.front();
  for (size_t i = 1; i < group.size(); ++i) largest = largest.at_least(magnitudes[i]);
  const Number top = largest >> float_mantissa_bits;
  const int64_t least = rebias(first.number);
  placed.push_back({top.at_least(least) - least, first.exponent_offset, first.number.exponent_bits});

  for (size_t i = 0; i < group.size(); ++i) {
    const auto& [field, x] = group[i];
    const int m = field.number.mantissa_bits();
    // A subnormal has the exponent of the least normal float, and no leading 1.
    const Number own = (magnitudes[i] >> float_mantissa_bits).at_least(1);
    const Number significand = magnitudes[i] - ((own - 1) << float_mantissa_bits);
    const Number halves = significand >> (top - own + (float_mantissa_bits - m)).at_most(31);
    Number digits = ((halves + 1) >> 1).at_most(ones(m)).unless(top < least + 1, 0);
    if (has_specials(field.number)) digits = digits.unless(top.is(float_top_exponent), digits.unless(own < top, 0));
    placed.push_back({with_sign(digits, x, field.number).unless(digits.is(0), 0), field.offset, field.bits});
  }
}

/// Narrow words are widened, since ONNX Runtime shifts no 16-bit integers.
DType working_word(Type type) { return type.encoding().word_bits == 64 ? DType::uint64 : DType::uint32; }

}  // namespace

Machine::Register decode(Machine& machine, Type type, int64_t field, Machine::Register word) {
  return load(Number(machine, word).as(working_word(type)), fields_of(type)[field]).held();
}

Machine::Register encode(Machine& machine, Type type, std::span<const int64_t> fields,
                         std::span<const Machine::Register> operands) {
  const DType wide = working_word(type);
  const bool has_old = operands.size() > fields.size();
  const Number old = Number(machine, has_old ? operands.back() : machine.integer(wide, 0)).as(wide);
  const std::vector<Field> all = fields_of(type);

  std::vector<Placed> placed;
  std::map<int, std::vector<Write>> groups;
  for (size_t i = 0; i < fields.size(); ++i) {
    const Field& field = all[fields[i]];
    const Number value(machine, operands[i]);
    if (field.shares_exponent()) {
      groups[field.exponent_offset].push_back({field, value});
    } else {
      placed.push_back({store(value, field.number), field.offset, field.bits});
    }
  }
  // A new exponent changes the digits of all who share it.
  for (size_t i = 0; i < all.size(); ++i) {
    const auto group = groups.find(all[i].exponent_offset);
    if (group != groups.end() && std::ranges::count(fields, i) == 0)
      group->second.push_back({all[i], load(old, all[i])});
  }
  for (const auto& [offset, group] : groups) store_shared(group, placed);

  Number word = placed.front().bits.as(wide) << placed.front().offset;
  for (const Placed& part : std::span(placed).subspan(1)) word = word | (part.bits.as(wide) << part.offset);
  if (has_old) {
    uint64_t kept = ~uint64_t{0} >> (64 - bits_of(wide));
    for (const Placed& part : placed) kept &= ~(static_cast<uint64_t>(ones(part.count)) << part.offset);
    word = word | (old & static_cast<int64_t>(kept));
  }
  return word.as(word_of(type)).held();
}

}  // namespace clew::quant
