// Counting the locks that are taken, whoever takes them.
#pragma once

#include <functional>

namespace clew::test {

/// The mutexes that this thread locks while `action` runs.
int count_locks(const std::function<void()>& action);

}  // namespace clew::test
