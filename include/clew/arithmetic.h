// C++ operators on tensors. They broadcast, and unlike `op::Add` and its kin they promote.
#pragma once

#include "clew/literal.h"

namespace clew {

template <Element T>
class Tensor;

namespace detail {

/// One side of an operator: a tensor or a literal. Converting to it is what records the user's line.
struct Term {
  const Value* tensor = nullptr;
  DType dtype = DType::undefined;
  Scalar literal;
  Location where;

  template <class T>
  Term(const Tensor<T>& tensor, Location where = Location::current())
      : tensor(&tensor), dtype(dtype_of<typename ElementTraits<T>::Compute>), where(where) {}
  template <Number N>
  Term(N number, Location where = Location::current()) : literal(number), where(where) {}
  template <LiteralOf<std::string> Text>
    requires(!Number<Text>)
  Term(const Text& text, Location where = Location::current()) : literal(std::string_view(text)), where(where) {}
};

template <class T>
struct TermOf : Term {
  TermOf(const Tensor<T>& tensor, Location where = Location::current()) : Term(tensor, where) {}
};

enum class Unary : uint8_t { negate, invert };
enum class Binary : uint8_t { add, subtract, multiply, divide, remainder, both, either, differ, left, right };

CLEW_API void unary(Unary op, const Term& a, Value& result);
CLEW_API void binary(Binary op, const Term& a, const Term& b, Location where, Value& result);
CLEW_API void select(const Term& condition, const Term& a, const Term& b, Value& result);

/// The numbers that ONNX's arithmetic takes. Smaller ones are for storage: cast them first.
constexpr bool is_arithmetic(DType type) {
  return (is_integer(type) && bits_of(type) >= 8) || (is_real(type) && bits_of(type) >= 16);
}

/// A literal takes the tensor's type, unless that cannot hold its kind of number.
constexpr DType promote_literal(DType tensor, bool real_literal, bool bool_literal) {
  if (tensor != DType::boolean && !is_arithmetic(tensor)) return DType::undefined;
  if (real_literal && !is_real(tensor)) return DType::float32;
  return tensor == DType::boolean && !bool_literal ? DType::int64 : tensor;
}

template <class A, class B>
inline constexpr DType common_dtype = DType::undefined;
template <class A, class B>
inline constexpr DType common_dtype<Tensor<A>, Tensor<B>> =
    promoted(dtype_of<typename ElementTraits<A>::Compute>, dtype_of<typename ElementTraits<B>::Compute>);
template <class A, Number N>
inline constexpr DType common_dtype<Tensor<A>, N> =
    promote_literal(dtype_of<typename ElementTraits<A>::Compute>, std::is_floating_point_v<N>, std::is_same_v<N, bool>);
template <Number N, class B>
inline constexpr DType common_dtype<N, Tensor<B>> = common_dtype<Tensor<B>, N>;

}  // namespace detail

/// The tensor that an operator gives for operands of these types, each a `Tensor` or a C++ number.
template <class A, class B>
using Promoted = Tensor<typename detail::ElementFor<detail::common_dtype<A, B>>::Type>;

template <class A, class B>
concept PromoteToNumber = detail::is_arithmetic(detail::common_dtype<A, B>);
template <class A, class B>
concept PromoteToBits =
    detail::common_dtype<A, B> == DType::boolean || (PromoteToNumber<A, B> && !is_real(detail::common_dtype<A, B>));
template <class A, class B>
concept PromoteToUnsigned =
    OneOf<Promoted<A, B>, Tensor<uint8_t>, Tensor<uint16_t>, Tensor<uint32_t>, Tensor<uint64_t>>;

namespace detail {

/// Comparisons convert both sides alike, or C++20 would find `a == b` and its reversal equally good.
struct Logic {
  friend CLEW_API Tensor<bool> operator==(const Term& a, const Term& b);
  friend CLEW_API Tensor<bool> operator!=(const Term& a, const Term& b);
  friend CLEW_API Tensor<bool> operator<(const Term& a, const Term& b);
  friend CLEW_API Tensor<bool> operator<=(const Term& a, const Term& b);
  friend CLEW_API Tensor<bool> operator>(const Term& a, const Term& b);
  friend CLEW_API Tensor<bool> operator>=(const Term& a, const Term& b);

  // Each takes a tensor unconverted, or the built-in operator would win and read it on the host. Both sides are
  // always evaluated.
  friend CLEW_API Tensor<bool> operator&&(TermOf<bool> a, const Tensor<bool>& b);
  friend CLEW_API Tensor<bool> operator&&(const Tensor<bool>& a, bool b);
  friend CLEW_API Tensor<bool> operator&&(bool a, const Tensor<bool>& b);
  friend CLEW_API Tensor<bool> operator||(TermOf<bool> a, const Tensor<bool>& b);
  friend CLEW_API Tensor<bool> operator||(const Tensor<bool>& a, bool b);
  friend CLEW_API Tensor<bool> operator||(bool a, const Tensor<bool>& b);
  friend CLEW_API Tensor<bool> operator!(const Tensor<bool>& a);
};

template <class Result>
Result binary_as(Binary op, const Term& a, const Term& b, Location where) {
  Result result;
  binary(op, a, b, where, result);
  return result;
}

/// False, but only once a template is used.
template <class>
inline constexpr bool is_allowed = false;

template <class Update>
void refuse_to_change() {
  static_assert(is_allowed<Update>,
                "x[i] is a copy: for x[0] = 5 write x = x.with(0, 5), and for x[0] += 1 write "
                "x = x.with(0, x[0] + 1)");
}

/// The left side of `+=` and its kin.
template <class T>
struct Target : Term {
  Tensor<T>* variable;
  Target(Tensor<T>& tensor, Location where = Location::current()) : Term(tensor, where), variable(&tensor) {}
};

// NOLINTBEGIN(bugprone-macro-parentheses): a concept's name cannot stand in parentheses.
#define CLEW_BINARY(symbol, op, Rule)                                      \
  template <class B>                                                       \
    requires Rule<Tensor<T>, B>                                            \
  friend Promoted<Tensor<T>, B> operator symbol(TermOf<T> a, const B& b) { \
    return binary_as<Promoted<Tensor<T>, B>>(Binary::op, a, b, a.where);   \
  }                                                                        \
  template <Number A>                                                      \
    requires Rule<A, Tensor<T>>                                            \
  friend Promoted<A, Tensor<T>> operator symbol(A a, TermOf<T> b) {        \
    return binary_as<Promoted<A, Tensor<T>>>(Binary::op, a, b, b.where);   \
  }

// The result must have the type of `a`, so `integers += 0.5` does not compile.
#define CLEW_COMPOUND(symbol, op, Rule)                                                \
  template <class B>                                                                   \
    requires Rule<Tensor<T>, B> && std::same_as<Promoted<Tensor<T>, B>, Tensor<T>>     \
  friend Tensor<T>& operator symbol(Target<T> a, const B& b) {                         \
    return *a.variable = binary_as<Promoted<Tensor<T>, B>>(Binary::op, a, b, a.where); \
  }                                                                                    \
  template <class B>                                                                   \
  friend void operator symbol(Tensor<T>&& /*temporary*/, const B& /*b*/) {             \
    refuse_to_change<B>();                                                             \
  }

#define CLEW_UNARY(symbol, op, Rule)                         \
  template <class Self = Tensor<T>>                          \
    requires Rule<Self, Self>                                \
  friend Promoted<Self, Self> operator symbol(TermOf<T> a) { \
    Promoted<Self, Self> result;                             \
    unary(Unary::op, a, result);                             \
    return result;                                           \
  }

// NOLINTEND(bugprone-macro-parentheses)

/// `/` and `%` on integers round toward zero, as in C++.
template <class T>
struct Arithmetic : Logic {
  CLEW_BINARY(+, add, PromoteToNumber)
  CLEW_BINARY(-, subtract, PromoteToNumber)
  CLEW_BINARY(*, multiply, PromoteToNumber)
  CLEW_BINARY(/, divide, PromoteToNumber)
  CLEW_BINARY(%, remainder, PromoteToNumber)
  CLEW_BINARY(&, both, PromoteToBits)
  CLEW_BINARY(|, either, PromoteToBits)
  CLEW_BINARY(^, differ, PromoteToBits)
  CLEW_BINARY(<<, left, PromoteToUnsigned)
  CLEW_BINARY(>>, right, PromoteToUnsigned)
  CLEW_COMPOUND(+=, add, PromoteToNumber)
  CLEW_COMPOUND(-=, subtract, PromoteToNumber)
  CLEW_COMPOUND(*=, multiply, PromoteToNumber)
  CLEW_COMPOUND(/=, divide, PromoteToNumber)
  CLEW_COMPOUND(%=, remainder, PromoteToNumber)
  CLEW_COMPOUND(&=, both, PromoteToBits)
  CLEW_COMPOUND(|=, either, PromoteToBits)
  CLEW_COMPOUND(^=, differ, PromoteToBits)
  CLEW_UNARY(-, negate, PromoteToNumber)
  CLEW_UNARY(~, invert, PromoteToBits)
};
#undef CLEW_BINARY
#undef CLEW_COMPOUND
#undef CLEW_UNARY

}  // namespace detail

/// `condition ? a : b` for each element. It promotes, and one of `a` and `b` may be a literal.
template <class A, class B>
Promoted<A, B> where(detail::TermOf<bool> condition, const A& a, const B& b) {
  Promoted<A, B> result;
  detail::select(condition, a, b, result);
  return result;
}

}  // namespace clew
