// The weights with which neighbouring elements make up a value between them.
#pragma once

#include "native/kernel/arithmetic.h"

namespace clew::native {

/// In the order in which operators list their modes. Each value is how far the filter reaches.
enum class Filter : uint8_t { nearest, linear, cubic };

/// The weight of an element at a distance of at least 0. `sharpness` is the parameter of Keys's cubic.
inline Expr weight_at(Filter filter, Expr distance, double sharpness = -0.75) {
  const Expr d = distance, a = like(d, sharpness);
  if (filter == Filter::linear) return max(1 - d, 0);
  return select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                select(d < 2, (((d - 5) * d + 8) * d - 4) * a, like(d, 0)));
}

/// A whole number of any type, as the nearest index into an axis that is not empty.
inline Expr nearest_index(Expr place, Expr size) { return clamp(cast(DType::int64, place), 0, size - 1); }

/// The type in which elements are blended.
inline DType blending_type(DType type) {
  return type == DType::float32 || bits_of(type) < 32 ? DType::float32 : DType::float64;
}

/// A blend, as an element again.
inline Expr rounded_to(DType type, Expr blend) { return cast(type, is_real(type) ? blend : apply(Op::round, blend)); }

}  // namespace clew::native
