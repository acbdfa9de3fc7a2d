// The parallel-for of generated code, on OpenMP's pool.
#pragma once

#include "native/runtime/abi.h"

namespace clew::native {

void run_in_parallel(clew_context* context, clew_kernel kernel, const void* arguments, const int64_t* counts,
                     int64_t loops);

/// The cores that this process may run on, as far as its CPU quota pays for them.
int available_cores();

}  // namespace clew::native
