// Errors that point at the user's line.
#pragma once

#include <string>

#include "clew/value.h"
#include "types/fail.h"

namespace clew::frontend {

/// "file:line", or empty for a call that could not record its line.
inline std::string location(Location where) {
  return where.line() == 0 ? std::string() : fmt::format("{}:{}", where.file_name(), where.line());
}

template <class... Args>
[[noreturn]] void fail_at(Location where, fmt::format_string<Args...> format, Args&&... args) {
  const std::string place = location(where), message = fmt::format(format, std::forward<Args>(args)...);
  if (message.find(place) != std::string::npos) throw Error(message);
  fail("{}: {}", place, message);
}

/// Adds the user's line to an error from a lower layer.
template <class Action>
decltype(auto) located(Location where, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail_at(where, "{}", error.what());
  }
}

}  // namespace clew::frontend
