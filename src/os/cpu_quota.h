// The limit that a container sets on this process's processor time.
#pragma once

#include <optional>
#include <string>

namespace clew::os {

/// How many threads can be busy at once within the quotas of the process's control groups, of version 1 or 2. It is at
/// least 1, and nothing if there is no quota. `root` comes before each path that is read.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace clew::os
