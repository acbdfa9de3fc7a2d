// Gives each intermediate tensor the memory layout that suits the nest that makes it.
#pragma once

#include "native/schedule/nest.h"

namespace clew::native {

/// Gives a buffer and strides to those of the nest's stages that have none. One axis may move innermost: that is how
/// convolutions come to keep channels together, with no transposes between layers.
/// Returns the position in `nest.axes` of the axis that is vectorised, or their count if it is none of them.
size_t choose_layout(const Nest& nest, Program& program);

}  // namespace clew::native
