// Sees through DequantizeLinear, so that products and pools of quantized tensors can work on the integers.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// A tensor of floats as `scale * (codes - zero)`. The scale and the zero point have its rank, and size 1 along each
/// axis that they do not vary along.
struct Dequantized {
  Lazy codes, zero, scale;

  bool varies_along(size_t axis) const { return !zero.dim(axis).is(1) || !scale.dim(axis).is(1); }
  /// Whether only the axes before this one have scales and zero points of their own.
  bool is_uniform_from(size_t axis) const;
  /// As int32.
  Lazy centred(Builder& b) const;
  /// The same for other codes, such as those of a pool.
  Lazy values_of(Builder& b, Lazy other) const;
};

/// Empty unless the codes are bytes.
std::optional<Dequantized> as_dequantized(Builder& b, Lazy x);
/// Whether no sum of so many products of centred bytes can overflow an int32.
bool sum_fits(Builder& b, Expr terms);

/// Centred bytes get their zero point for padding, and so stay bytes.
Lazy pad_with_zeros(Builder& b, Lazy x, Indices before, Indices after);

}  // namespace clew::native
