// Shifts, logic and sums that work on whole words.
#include "clew/quant/bits.h"

#include <algorithm>
#include <bit>

#include "frontend/location.h"
#include "frontend/quant/words.h"
#include "frontend/shorthand.h"
#include "quant/layout.h"

namespace clew {
namespace {

using Cells = Tensor<quant::Bit>;
using frontend::Shorthand;

/// No axis is this long, and sizes near it do not overflow.
constexpr int64_t farthest = int64_t{1} << 48;

Value moved(const Value& tensor, int64_t axis, int64_t by, Location where) {
  return by == 0 ? tensor : frontend::call_quant("Shift", {tensor}, {{"axis", axis}, {"by", by}}, where);
}

/// Each word takes most of its elements from one word, and the rest from the next.
Value moved_within_rows(const Value& quantized, int64_t by, Location where) {
  const Type::Encoding& number = quantized.type().element().encoding();
  const int64_t whole = by / number.per_word(), rest = std::abs(by % number.per_word());
  const Value words = frontend::words_of(quantized, where);
  const Shorthand op{where};
  const auto part = [&](int64_t words_away, int64_t places, bool is_upward) {
    return op("BitShift", {moved(words, -1, words_away, where), Tensor<uint32_t>(places * number.bits)},
              {{"direction", is_upward ? "LEFT" : "RIGHT"}});
  };
  const Value result = rest == 0 ? moved(words, -1, whole, where)
                                 : op("BitwiseOr", {part(whole, rest, by > 0),
                                                    part(whole + (by > 0 ? 1 : -1), number.per_word() - rest, by < 0)});
  return frontend::without_spare_bits(result, quantized, where);
}

}  // namespace

Value detail::shifted(const Value& tensor, int64_t axis, int64_t by, Location where) {
  by = std::clamp(by, -farthest, farthest);
  if (tensor.type().has_rank()) frontend::checked_axis(axis, tensor.type(), where);
  if (!frontend::is_quantized(tensor)) return moved(tensor, axis, by, where);
  const bool is_last = axis == -1 || (axis >= 0 && std::cmp_equal(axis + 1, QuantTensor(tensor).rank(where)));
  return frontend::like(tensor, is_last && quant::shares_words(tensor.type())
                                    ? moved_within_rows(tensor, by, where)
                                    : moved(frontend::words_of(tensor, where), axis, by, where));
}

Cells detail::combine_bits(const char* op, const Cells& a, const Cells& b) {
  const Value other = frontend::words_as_long_as(b, a, "tensors of bits that are combined", {});
  return Cells(frontend::like(a, Shorthand{}(op, {a.words(), other})));
}

Cells detail::invert_bits(const Cells& a) {
  return Cells(frontend::like(a, frontend::without_spare_bits(Shorthand{}("BitwiseNot", {a.words()}), a, {})));
}

namespace quant {

Count Count::plus(const Count& other) const {
  Count sum = digits_.size() >= other.digits_.size() ? *this : other;
  const std::vector<Cells>& shorter = digits_.size() >= other.digits_.size() ? other.digits_ : digits_;
  sum.most_ = most_ + other.most_;
  if (sum.most_ > UINT32_MAX) fail("a sum of bits cannot count past {}", UINT32_MAX);
  const size_t count = std::bit_width(static_cast<uint64_t>(sum.most_));
  Cells carry = sum.digits_[0] & shorter[0];
  sum.digits_[0] = sum.digits_[0] ^ shorter[0];
  for (size_t i = 1; i < sum.digits_.size(); ++i) {
    const Cells own = sum.digits_[i], half = i < shorter.size() ? own ^ shorter[i] : own;
    sum.digits_[i] = half ^ carry;
    if (i + 1 < count) carry = i < shorter.size() ? (half & carry) | (own & shorter[i]) : half & carry;
  }
  if (sum.digits_.size() < count) sum.digits_.push_back(carry);
  return sum;
}

Tensor<uint32_t> Count::unpack(Location where) const {
  Tensor<uint32_t> sum = digits_[0].unpack(where);
  for (size_t i = 1; i < digits_.size(); ++i) sum = sum | (digits_[i].unpack(where) << i);
  return sum;
}

Cells Count::operator==(int64_t number) const {
  if (number < 0 || number > most_) return digits_[0] ^ digits_[0];
  const auto matches = [&](size_t i) { return (number >> i & 1) != 0 ? digits_[i] : ~digits_[i]; };
  Cells result = matches(0);
  for (size_t i = 1; i < digits_.size(); ++i) result = result & matches(i);
  return result;
}

Cells Count::operator>(int64_t number) const {
  Cells result = digits_[0] ^ digits_[0];
  if (number < 0) return ~result;
  // A higher digit that differs overrules the lower ones.
  for (size_t i = 0; i < digits_.size() && number < most_; ++i) {
    result = (number >> i & 1) != 0 ? digits_[i] & result : digits_[i] | result;
  }
  return result;
}

Cells Count::operator>=(int64_t number) const { return *this > std::max<int64_t>(number, 0) - 1; }
Cells Count::operator!=(int64_t number) const { return ~(*this == number); }
Cells Count::operator<(int64_t number) const { return ~(*this >= number); }
Cells Count::operator<=(int64_t number) const { return ~(*this > number); }

}  // namespace quant
}  // namespace clew
