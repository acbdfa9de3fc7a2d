// Seeds for random numbers.
#pragma once

#include <cstdint>

namespace clew::os {

/// A number that differs from call to call and from process to process, forked ones too. It makes no system call.
/// Successive ones are consecutive, so hash them.
uint64_t fresh_seed();

}  // namespace clew::os
