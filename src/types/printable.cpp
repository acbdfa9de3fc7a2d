#include "types/printable.h"

#include <fmt/format.h>

#include <algorithm>

#include "clew/error.h"

namespace clew {

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    // fmt would escape these three as well.
    const size_t end = std::min(text.find_first_of("\n\"\\"), text.size());
    const std::string quoted = fmt::format("{:?}", text.substr(0, end));
    result.append(quoted, 1, quoted.size() - 2).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return result;
}

Error::Error(const std::string& message) : std::runtime_error(printable(message)) {}

}  // namespace clew
