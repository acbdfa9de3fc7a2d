// The C++ types that name quantized elements. `type_of` gives the same as a run-time value.
#pragma once

#include <array>
#include <boost/pfr/core.hpp>
#include <boost/pfr/core_name.hpp>

#include "clew/element.h"
#include "clew/quant/encoding.h"

namespace clew::quant {

using Encoding = Type::Encoding;

template <class T>
concept Quantized = std::same_as<decltype(T::encoding), const Encoding>;
/// An `Int`, `Fixed` or `Float`.
template <class T>
concept QuantizedNumber = Quantized<T> && requires { typename T::Compute; };

/// Storing keeps the low bits, as any integer narrowing does.
template <int Bits, std::integral ComputeType = int32_t>
struct Int {
  using Compute = ComputeType;
  static constexpr Encoding encoding = Encoding::of_int(Bits, true, dtype_of<Compute>);
};
template <int Bits, std::integral ComputeType = uint32_t>
struct UInt {
  using Compute = ComputeType;
  static constexpr Encoding encoding = Encoding::of_int(Bits, false, dtype_of<Compute>);
};
using Bit = UInt<1>;

/// The end of a fixed-point type's range, which its values stay below; or, made by `scale`, their step.
struct Range {
  double value;
  bool is_scale = false;

  constexpr Range(double max, bool is_scale = false) : value(max), is_scale(is_scale) {}
  constexpr double scale(int bits, bool is_signed) const {
    double step = value;
    for (int i = is_signed ? 1 : 0; i < bits && i < 64 && !is_scale; ++i) step /= 2;
    return step;
  }
};
constexpr Range scale(double step) { return {step, true}; }

/// `Fixed<10, 2.0>` holds [-2, 2), and `Fixed<10, scale(0.1)>` holds tenths. Storing rounds and saturates.
template <int Bits, Range Max, std::floating_point ComputeType = float>
struct Fixed {
  using Compute = ComputeType;
  static constexpr Encoding encoding = Encoding::of_fixed(Bits, true, Max.scale(Bits, true), dtype_of<Compute>);
};
template <int Bits, Range Max, std::floating_point ComputeType = float>
struct UFixed {
  using Compute = ComputeType;
  static constexpr Encoding encoding = Encoding::of_fixed(Bits, false, Max.scale(Bits, false), dtype_of<Compute>);
};

/// The fraction includes the sign.
template <int ExponentBits, int FractionBits>
struct Float {
  using Compute = float;
  static constexpr Encoding encoding = Encoding::of_float(ExponentBits, FractionBits, true);
};
template <int ExponentBits, int FractionBits>
struct UFloat {
  using Compute = float;
  static constexpr Encoding encoding = Encoding::of_float(ExponentBits, FractionBits, false);
};

/// A member of a bit struct that shares its exponent with the others of its group.
template <QuantizedNumber Float, int Group = 1>
struct Shared {};

namespace detail {

template <class Member>
struct MemberTraits {
  static_assert(QuantizedNumber<Member>, "a bit struct's members are quant::Int, Fixed, Float or Shared");
  using Number = Member;
  static constexpr int group = 0;
};
template <class Float, int Group>
struct MemberTraits<Shared<Float, Group>> {
  using Number = Float;
  static constexpr int group = Group;
};

template <class Member>
using ComputeOf = typename MemberTraits<Member>::Number::Compute;

template <class Word>
constexpr int word_bits() {
  static_assert(OneOf<Word, void, uint8_t, uint16_t, uint32_t, uint64_t>, "a word is an unsigned integer");
  if constexpr (std::is_void_v<Word>) {
    return 0;
  } else {
    return 8 * sizeof(Word);
  }
}

template <class Members, size_t... I>
constexpr auto members_of(std::index_sequence<I...> /*positions*/) {
  return std::array<Encoding::Member, sizeof...(I)>{
      Encoding::Member{MemberTraits<boost::pfr::tuple_element_t<I, Members>>::Number::encoding,
                       MemberTraits<boost::pfr::tuple_element_t<I, Members>>::group}...};
}

CLEW_API Type number_type(const Encoding& number);

}  // namespace detail

/// The members of a plain struct in one word, by default the narrowest that holds them:
/// `struct Velocity { Shared<Float<5, 9>> x, y, z; };`
template <class Members, class Word = void>
struct BitStruct {
  static constexpr auto members =
      detail::members_of<Members>(std::make_index_sequence<boost::pfr::tuple_size_v<Members>>{});
  static constexpr Encoding encoding = Encoding::of_struct(detail::word_bits<Word>(), members);

  static Type make_type() {
    std::vector<Type::Member> list;
    for (const std::string_view name : boost::pfr::names_as_array<Members>()) {
      const Encoding::Member& member = members[list.size()];
      list.push_back({std::string(name), detail::number_type(member.number), member.exponent_group});
    }
    return Type::bit_struct(encoding.word_bits, std::move(list));
  }
};

/// `Count` numbers in one word.
template <QuantizedNumber Number, int Count, class Word = void>
struct BitArray {
  static constexpr Encoding encoding = Encoding::of_array(detail::word_bits<Word>(), Number::encoding, Count);

  static Type make_type() {
    return Type::quant_array(encoding.word_bits, detail::number_type(Number::encoding), Count);
  }
};

template <Quantized T>
Type type_of() {
  static const Type type = [] {
    if constexpr (QuantizedNumber<T>) {
      return detail::number_type(T::encoding);
    } else {
      return T::make_type();
    }
  }();
  return type;
}

}  // namespace clew::quant

namespace clew {

/// No primitive type is stored, and only a number can be read in an expression.
template <quant::Quantized T>
struct ElementTraits<T> {
  static constexpr DType dtype = DType::undefined;
  using Compute = T;
  using Host = T;
};
template <quant::QuantizedNumber T>
struct ElementTraits<T> {
  static constexpr DType dtype = DType::undefined;
  using Compute = typename T::Compute;
  using Host = Compute;
};

}  // namespace clew
