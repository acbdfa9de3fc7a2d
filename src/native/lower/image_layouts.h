// Images whose channels are not the second axis, as ONNX Runtime's optimisers leave them.
#pragma once

#include "native/lower/operators.h"

namespace clew::native {

/// Applies an operation on standard images to one whose channels may be last, and gives a result in the same layout.
Lazy with_channels_second(Builder& b, Lazy x, bool are_last, const std::function<Lazy(Lazy)>& operation);

}  // namespace clew::native
