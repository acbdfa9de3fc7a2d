// Counting the heap's allocations, whoever asks for them.
#pragma once

#include <functional>

namespace clew::test {

/// Those that this thread makes while `action` runs.
int count_allocations(const std::function<void()>& action);

}  // namespace clew::test
