// Convolution by 3 x 3 filters with fewer multiplications: Winograd's F(2, 3) and F(4, 3), after Lavin and Gray.
#pragma once

#include "native/lower/windows.h"

namespace clew::native {

/// The convolution without its bias, or empty where the method does not apply or does not pay.
Lazy try_winograd(Builder& b, Lazy x, Lazy weights, const Window& window);

}  // namespace clew::native
