// Host numbers, strings and nested lists on their way to becoming tensors.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clew/element.h"
#include "clew/value.h"

namespace clew::detail {

/// One host value, kept exactly. It must not outlive the text that it was made from.
struct Scalar {
  enum class Kind : uint8_t { boolean, integer, large_integer, real, text };
  Kind kind = Kind::integer;
  /// A `large_integer` is above the range of `int64_t`, and wraps.
  int64_t integer = 0;
  double real = 0;
  std::string_view text;

  Scalar() = default;
  Scalar(std::string_view text) : kind(Kind::text), text(text) {}
  template <Number N>
  Scalar(N number) {
    if constexpr (std::is_floating_point_v<N>) {
      kind = Kind::real;
      real = static_cast<double>(number);
    } else {
      integer = static_cast<int64_t>(number);
      if (std::is_same_v<N, bool>) kind = Kind::boolean;
      if (std::is_unsigned_v<N> && integer < 0) kind = Kind::large_integer;
    }
  }
};

/// A scalar, or a braced list of further literals.
struct Nested {
  Scalar scalar;
  std::vector<Nested> items;
  bool is_list = false;
};

/// These throw if an integer does not fit `dtype`.
CLEW_API Array make_array(DType dtype, const Scalar& scalar, Location where);
CLEW_API Array make_array(DType dtype, Sizes shape, std::span<const Scalar> scalars, Location where);
CLEW_API Array make_array(DType dtype, const Nested& literal, Location where);

/// An entry of a braced list that is checked, at compile time, to suit the element `T`.
template <class T>
struct Literal : Nested {
  template <LiteralOf<T> L>
  Literal(const L& value) : Nested{Scalar(value), {}, false} {}
  Literal(std::initializer_list<Literal> list) : Nested{{}, {list.begin(), list.end()}, true} {}
};

}  // namespace clew::detail
