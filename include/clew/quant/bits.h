// Logic and small sums on tensors of single bits, worked out for the 32 cells of a word at once.
#pragma once

#include "clew/quant/tensor.h"

namespace clew {
namespace quant {

template <class T>
concept BitTensor = std::same_as<T, Tensor<Bit>>;

/// A sum of tensors of bits, held as one such tensor for each binary digit. Comparing it gives bits again.
class CLEW_API Count {
 public:
  Count(const Tensor<Bit>& bits) : digits_{bits} {}

  Tensor<uint32_t> unpack(Location where = Location::current()) const;
  operator Tensor<uint32_t>() const { return unpack(Location()); }

  friend Count operator+(const Count& a, const Count& b) { return a.plus(b); }
  Count& operator+=(const Count& other) { return *this = plus(other); }
  Tensor<Bit> operator==(int64_t number) const;
  Tensor<Bit> operator!=(int64_t number) const;
  Tensor<Bit> operator<(int64_t number) const;
  Tensor<Bit> operator<=(int64_t number) const;
  Tensor<Bit> operator>(int64_t number) const;
  Tensor<Bit> operator>=(int64_t number) const;

 private:
  Count plus(const Count& other) const;

  /// Lowest first.
  std::vector<Tensor<Bit>> digits_;
  /// What the sum can reach, which bounds its digits.
  int64_t most_ = 1;
};

}  // namespace quant

namespace detail {
/// The last sizes must be equal; the other axes broadcast.
CLEW_API Tensor<quant::Bit> combine_bits(const char* op, const Tensor<quant::Bit>& a, const Tensor<quant::Bit>& b);
CLEW_API Tensor<quant::Bit> invert_bits(const Tensor<quant::Bit>& a);
}  // namespace detail

template <quant::BitTensor B>
B operator&(const B& a, const B& b) {
  return detail::combine_bits("BitwiseAnd", a, b);
}
template <quant::BitTensor B>
B operator|(const B& a, const B& b) {
  return detail::combine_bits("BitwiseOr", a, b);
}
template <quant::BitTensor B>
B operator^(const B& a, const B& b) {
  return detail::combine_bits("BitwiseXor", a, b);
}
template <quant::BitTensor B>
B operator~(const B& a) {
  return detail::invert_bits(a);
}
template <quant::BitTensor B>
quant::Count operator+(const B& a, const B& b) {
  return quant::Count(a) + b;
}

}  // namespace clew
