// Reading tensors that have several elements in a byte.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// A view of bytes that are packed as ONNX packs them. It is never stored: each reader takes the bytes apart itself.
Lazy unpack(Builder& b, Buffer& bytes, DType type, const Exprs& shape);
/// A constant of any native type, packed or not.
Lazy native_constant(Builder& b, const Array& array);

}  // namespace clew::native
