// The element types of 8 bits or fewer that machines lack. Each lies in a byte, and converts by plain arithmetic.
#pragma once

#include "native/kernel/expr.h"

namespace clew::native {

inline constexpr uint8_t kUnpacked = 0x40;

constexpr bool is_packed(DType type) { return type != DType::undefined && bits_of(type) < 8; }
/// Expressions and stages never have a packed type, but one that stands for it with a whole byte for each element.
constexpr DType unpacked(DType type) {
  return is_packed(type) ? static_cast<DType>(static_cast<uint8_t>(type) | kUnpacked) : type;
}
/// The inverse of `unpacked`.
constexpr DType declared(DType type) { return static_cast<DType>(static_cast<uint8_t>(type) & ~kUnpacked); }
constexpr bool is_narrow(DType type) { return declared(type) >= DType::float8e4m3fn && declared(type) <= DType::int2; }

struct Rounding {
  /// Whether a value out of range becomes the nearest finite one, and not infinity or NaN.
  bool saturates = false;
  /// For float8e8m0; the other reals round to the nearest even value.
  enum Mode : uint8_t { up, down, nearest } mode = up;
};

/// Exact: a real becomes a float, and an integer an int32.
Expr from_narrow(Expr x);
/// Integers wrap.
Expr to_narrow(DType type, Expr x, Rounding rounding = {});

}  // namespace clew::native
