// Quantizing and dequantizing, and reading tensors that have several elements in a byte.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// Rounds a real to the nearest even integer, moves it by the zero point and saturates it. NaN gives the lowest.
Expr to_integer(DType type, Expr x, Expr zero);
/// As DynamicQuantizeLinear: the codes, their scale and their zero point.
Lazies quantize_dynamically(Builder& b, Lazy x);
/// As DequantizeLinear; the zero point is optional. `matmul` and `convolve` of two such tensors multiply the codes.
Lazy dequantized(Builder& b, Lazy codes, Lazy scale, Lazy zero, int64_t axis = 1, int64_t block = 0,
                 DType type = DType::float32);

/// One of the numbers of 2, 4 or 8 bits that share bytes along the last axis, lowest first, as an int32.
Expr packed_field(Lazy bytes, Indices at, int64_t bits);
/// A view of bytes that are packed as ONNX packs them. It is never stored: each reader takes the bytes apart itself.
Lazy unpack(Builder& b, Buffer& bytes, DType type, const Exprs& shape);
/// A constant of any native type, packed or not.
Lazy native_constant(Builder& b, const Array& array);

}  // namespace clew::native
