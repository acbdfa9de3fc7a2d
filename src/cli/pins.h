// The sizes that `--pin` fixes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "clew/model.h"

namespace clew::cli {

using NamedSizes = std::map<std::string, int64_t>;

/// Each argument is SIZE=N.
NamedSizes parse_pins(const std::vector<std::string>& arguments);
Model load_pinned(const std::filesystem::path& file, const NamedSizes& pins);

}  // namespace clew::cli
