// The discrete Fourier transform in O(n log n), for any length.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

struct Complex {
  Expr real, imaginary;

  Complex conjugate() const { return {real, -imaginary}; }
};

/// A complex tensor of doubles, as its two parts.
struct Signal {
  Lazy real, imaginary;

  Complex operator()(const Exprs& at) const { return {real(at), imaginary(at)}; }
};

Signal make_signal(Builder& b, const Exprs& shape, const std::function<Complex(Indices)>& formula);

/// Transforms each row of a matrix that has at least one column.
Signal fourier_transform(Builder& b, Signal rows);

}  // namespace clew::native
