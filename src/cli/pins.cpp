#include "pins.h"

#include <charconv>

#include "types/fail.h"

namespace clew::cli {

NamedSizes parse_pins(const std::vector<std::string>& arguments) {
  NamedSizes pins;
  for (const std::string& argument : arguments) {
    const size_t equals = argument.rfind('=');
    int64_t size = 0;
    const char* end = argument.data() + argument.size();
    if (equals == std::string::npos || std::from_chars(&argument[equals + 1], end, size) != std::from_chars_result{end})
      fail("{:?} is not of the form SIZE=N", argument);
    const std::string name = argument.substr(0, equals);
    if (!pins.emplace(name, size).second) fail("the size {:?} is given twice", name);
  }
  return pins;
}

Model load_pinned(const std::filesystem::path& file, const NamedSizes& pins) {
  Model model = load(file);
  for (const auto& [name, size] : pins) model.pin(name, size);
  return model;
}

}  // namespace clew::cli
