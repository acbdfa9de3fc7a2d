// Printing text that may come from a model or a file's name.
#pragma once

#include <fmt/format.h>

#include "types/printable.h"

namespace clew::cli {

template <class... Args>
void print_line(fmt::format_string<Args...> format, Args&&... args) {
  fmt::println("{}", printable(fmt::format(format, std::forward<Args>(args)...)));
}

}  // namespace clew::cli
