// Tensor<T> for quantized numbers, bit structs and quant arrays.
#pragma once

#include <tuple>

#include "clew/eager.h"
#include "clew/quant/types.h"
#include "clew/quant/value.h"

namespace clew {
namespace detail {

/// What the three kinds have in common.
template <quant::Quantized T>
class TypedQuantTensor : public QuantTensor {
 public:
  using Element = T;
  using Word = typename ElementFor<T::encoding.word_bits == 8    ? DType::uint8
                                   : T::encoding.word_bits == 16 ? DType::uint16
                                   : T::encoding.word_bits == 32 ? DType::uint32
                                                                 : DType::uint64>::Type;

  TypedQuantTensor() = default;
  /// Throws unless the elements are of type `T`.
  template <OneOf<Value, QuantTensor> V>
  explicit TypedQuantTensor(V value, Location where = Location::current())
      : QuantTensor(std::move(value), static_type(), where) {}

  static Type static_type() { return Type::tensor(quant::type_of<T>()); }
  static Tensor<T> zeros(const Shape& shape, Location where = Location::current()) {
    return Tensor<T>(QuantTensor::zeros(quant::type_of<T>(), shape, where));
  }
  static Tensor<T> from_words(const Tensor<Word>& words, const Tensor<int64_t>& last_size = {},
                              Location where = Location::current()) {
    return Tensor<T>(QuantTensor::from_words(quant::type_of<T>(), words, last_size, where));
  }
  Tensor<Word> words(Location where = Location::current()) const { return Tensor<Word>(QuantTensor::words(where)); }

  Tensor<T> operator[](const Index& index) const { return Tensor<T>(pick({&index, 1})); }
  Tensor<T> operator[](std::initializer_list<Index> index) const { return Tensor<T>(pick(index)); }
  /// A copy in which `(*this)[index]` is `update`. Every other element keeps its bits.
  [[nodiscard]] Tensor<T> with(std::initializer_list<Index> index, const Tensor<T>& update) const {
    return Tensor<T>(replace(index, update));
  }
  [[nodiscard]] Tensor<T> with(const Index& index, const Tensor<T>& update) const { return with({index}, update); }
};

}  // namespace detail

/// Numbers packed along the last axis. It converts to and from a tensor of its compute type, and is one in expressions.
template <Element T>
  requires quant::QuantizedNumber<T>
class Tensor<T> : public detail::TypedQuantTensor<T>, public detail::Arithmetic<T> {
  using Base = detail::TypedQuantTensor<T>;

 public:
  using Compute = typename T::Compute;
  using Base::Base;

  Tensor() = default;
  Tensor(const Tensor<Compute>& values, Location where = Location::current())
      : Base(QuantTensor::pack(quant::type_of<T>(), {values}, where)) {}
  template <LiteralOf<Compute> L>
  Tensor(const L& scalar, Location where = Location::current())
      : Tensor(eagerly([&] { return Tensor(Tensor<Compute>(scalar, where), where); })) {}
  Tensor(std::initializer_list<detail::Literal<Compute>> list, Location where = Location::current())
      : Tensor(eagerly([&] { return Tensor(Tensor<Compute>(list, where), where); })) {}

  Tensor<Compute> unpack(Location where = Location::current()) const {
    return Tensor<Compute>(QuantTensor::unpack(where));
  }
  operator Tensor<Compute>() const { return unpack(Location()); }

  /// Assigning to `x[i]` would change only a temporary, so it does not compile.
  template <class Other = Tensor>
  Tensor& operator=(const Other& /*update*/) && {
    return detail::refuse_to_change<Other>(), *this;
  }
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  Tensor& operator+=(const auto& other) & { return *this = Tensor(unpack() + other); }
  Tensor& operator-=(const auto& other) & { return *this = Tensor(unpack() - other); }
  Tensor& operator*=(const auto& other) & { return *this = Tensor(unpack() * other); }
  Tensor& operator/=(const auto& other) & { return *this = Tensor(unpack() / other); }

  // These read on the host, and throw for a traced tensor.
  std::vector<Compute> to_vector(Location where = Location::current()) const { return on_host(where).to_vector(where); }
  Compute item(Location where = Location::current()) const { return on_host(where).item(where); }

 private:
  Tensor<Compute> on_host(Location where) const {
    return this->is_traced() ? unpack(where) : eagerly([&] { return unpack(where); });
  }
};

/// A word for each bit struct: `velocity[&Velocity::x]`.
template <class Members, class Word>
class Tensor<quant::BitStruct<Members, Word>> : public detail::TypedQuantTensor<quant::BitStruct<Members, Word>> {
  using Base = detail::TypedQuantTensor<quant::BitStruct<Members, Word>>;
  template <class Member>
  using Loaded = Tensor<quant::detail::ComputeOf<Member>>;
  template <size_t... I>
  static auto loaded(std::index_sequence<I...>) -> std::tuple<Loaded<boost::pfr::tuple_element_t<I, Members>>...>;
  using Positions = std::make_index_sequence<boost::pfr::tuple_size_v<Members>>;

 public:
  /// A tensor for each member, in its compute type.
  using Unpacked = decltype(loaded(Positions{}));
  struct Write : QuantTensor::Write {
    template <class Member>
    Write(Member Members::* member, const Loaded<Member>& value) : QuantTensor::Write{position_of(member), value} {}
  };
  using Base::Base;
  using Base::operator[];
  using Base::with;

  /// `pack({x, y, z})`; the members broadcast.
  static Tensor pack(const Unpacked& members, Location where = Location::current()) {
    const auto list = [](const auto&... each) { return std::vector<Value>{each...}; };
    return Tensor(QuantTensor::pack(Base::static_type().element(), std::apply(list, members), where));
  }
  /// `auto [x, y, z] = velocity.unpack();`
  Unpacked unpack(Location where = Location::current()) const {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return Unpacked{std::tuple_element_t<I, Unpacked>(this->member(I, where))...};
    }(Positions{});
  }
  template <class Member>
  Loaded<Member> operator[](Member Members::* member) const {
    return Loaded<Member>(this->member(position_of(member), Location()));
  }
  /// `with({{&Velocity::x, x}, {&Velocity::y, 0}})` stores each word once.
  [[nodiscard]] Tensor with(std::initializer_list<Write> writes, Location where = Location::current()) const {
    return Tensor(this->with_members({writes.begin(), writes.end()}, where));
  }
  template <class Member>
  [[nodiscard]] Tensor with(Member Members::* member, const Loaded<Member>& value,
                            Location where = Location::current()) const {
    return with({Write(member, value)}, where);
  }

 private:
  template <class Member>
  static size_t position_of(Member Members::* member) {
    const Members probe{};
    size_t found = 0;
    boost::pfr::for_each_field(probe, [&](const auto& each, size_t position) {
      if (static_cast<const void*>(&each) == &(probe.*member)) found = position;
    });
    return found;
  }
};

/// A word for each quant array. Unpacked, the elements make a further axis.
template <class Number, int Count, class Word>
class Tensor<quant::BitArray<Number, Count, Word>>
    : public detail::TypedQuantTensor<quant::BitArray<Number, Count, Word>> {
  using Base = detail::TypedQuantTensor<quant::BitArray<Number, Count, Word>>;

 public:
  using Unpacked = Tensor<typename Number::Compute>;
  using Base::Base;

  static Tensor pack(const Unpacked& values, Location where = Location::current()) {
    return Tensor(QuantTensor::pack(Base::static_type().element(), {values}, where));
  }
  Unpacked unpack(Location where = Location::current()) const { return Unpacked(QuantTensor::unpack(where)); }
  /// One element of each array.
  Unpacked element(size_t position, Location where = Location::current()) const {
    return Unpacked(this->member(position, where));
  }
  [[nodiscard]] Tensor with_element(size_t position, const Unpacked& value,
                                    Location where = Location::current()) const {
    return Tensor(this->with_members({{position, value}}, where));
  }
};

}  // namespace clew
