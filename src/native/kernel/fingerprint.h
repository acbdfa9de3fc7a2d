// Tells equal kernels from others, so that the layers of a network share one function and it is only written once.
#pragma once

#include "native/kernel/loops.h"

namespace clew::native {

/// Equal for two kernels just if they differ only in which buffers, symbols and axes they name.
std::vector<int64_t> fingerprint_of(const Kernel& kernel, Expr worker);

}  // namespace clew::native
