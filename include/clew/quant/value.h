// A tensor of a quantized type that is known only at run time.
#pragma once

#include <string_view>
#include <vector>

#include "clew/tensor.h"

namespace clew {

/// It holds its elements packed in words. An operator that is given one of numbers reads it as its compute type.
class CLEW_API QuantTensor : public Value {
 public:
  /// A member of a bit struct or an element of a quant array, and what to store in it.
  struct Write {
    size_t position;
    Value value;
  };

  QuantTensor() = default;
  /// Throws unless `value` is quantized.
  explicit QuantTensor(Value value, Location where = Location::current());

  /// Stores numbers: one tensor, whose last axis lists the elements if they are quant arrays; or, for a bit struct,
  /// a tensor for each member. Each is first cast to the compute type.
  static QuantTensor pack(Type element, const std::vector<Value>& values, Location where = Location::current());
  static QuantTensor zeros(Type element, const Shape& shape, Location where = Location::current());
  /// The inverse of `words`. Where elements share a word, `last_size` says how many a row has; without it, rows are
  /// full. Spare bits are cleared.
  static QuantTensor from_words(Type element, const Value& words, const Tensor<int64_t>& last_size = {},
                                Location where = Location::current());

  /// The storage: unsigned integers, as an exported model takes and gives them.
  Value words(Location where = Location::current()) const;
  /// The numbers, in their compute type. Those of a quant array make a further axis.
  Value unpack(Location where = Location::current()) const;
  /// One member of each bit struct, or one element of each quant array.
  Value member(size_t position, Location where = Location::current()) const;
  Value member(std::string_view name, Location where = Location::current()) const;
  /// A copy with some members replaced, by one store of each word.
  [[nodiscard]] QuantTensor with_members(const std::vector<Write>& writes, Location where = Location::current()) const;

  /// As `AnyTensor`'s, counting elements and not words.
  size_t rank(Location where = Location::current()) const;
  Shape shape(Location where = Location::current()) const;
  int64_t size(Location where = Location::current()) const;
  Tensor<int64_t> dim(int64_t axis, Location where = Location::current()) const;
  /// What the words take. Throws if the tensor is traced.
  size_t bytes(Location where = Location::current()) const { return words(where).datum(where).array().bytes(); }

 protected:
  QuantTensor(Value value, Type expected, Location where) : Value(std::move(value), expected, where) {}

  /// These move bits, so no element is rounded again.
  Value pick(std::span<const Index> index) const;
  Value replace(std::span<const Index> index, const QuantTensor& update) const;
};

namespace detail {
CLEW_API Value shifted(const Value& tensor, int64_t axis, int64_t by, Location where);
}

/// The tensor moved `by` places toward higher indices along an axis, with zeros where nothing arrives. A quantized
/// tensor moves as whole words.
template <class T>
Tensor<T> shifted(const Tensor<T>& tensor, int64_t axis, int64_t by, Location where = Location::current()) {
  return Tensor<T>(detail::shifted(tensor, axis, by, where), where);
}

}  // namespace clew
