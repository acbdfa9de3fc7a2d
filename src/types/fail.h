// Throwing errors with formatted messages.
#pragma once

#include <fmt/format.h>

#include <source_location>

#include "clew/error.h"

namespace clew {

/// Reports a user's mistake.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// States something that only a fault in Clew can make false.
inline void ensure(bool holds, const char* what, std::source_location where = std::source_location::current()) {
  if (!holds) throw InternalError(fmt::format("internal error at {}:{}: {}", where.file_name(), where.line(), what));
}

}  // namespace clew
