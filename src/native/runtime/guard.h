// A mode for tests, in which generated code that strays outside a tensor crashes at once.
// CLEW_GUARD_PAGES=after or =before puts a page that cannot be touched on that side of each tensor.
#pragma once

#include <unordered_map>

#include "clew/array.h"
#include "native/runtime/abi.h"

namespace clew::native {

bool uses_guard_pages();
/// An array next to a guard page, which holds the elements of `source`.
Array guarded_copy(const Array& source);

/// The memory of one call.
class GuardedMemory {
 public:
  /// Gives a slot exactly these bytes, but has it claim none, so that the code asks again each time.
  void resize(clew_slot& slot, int64_t bytes, bool keeps_contents);

 private:
  std::unordered_map<const void*, Array> arrays_;
};

}  // namespace clew::native
