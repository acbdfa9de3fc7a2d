// The threads that all calls in this process share.
#pragma once

#include <cstdint>

namespace clew::native {

/// A `clew_setup::parallel_for`. The caller does each part that no thread of the pool is free and running to take, so
/// it never waits for one to get a core. While calls keep coming, none allocates, locks or makes a system call.
void run_on_pool(void* user, void (*task)(void* job, int64_t part), void* job, int64_t parts);

/// The cores that this process may run on, as far as its CPU quota pays for them.
int available_cores();

}  // namespace clew::native
