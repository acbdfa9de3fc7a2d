#include "os/cpu_quota.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace clew::os {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kNoQuota = INT_MAX;

bool lists_cpu(const std::string& names) { return (',' + names + ',').find(",cpu,") != std::string::npos; }

/// The process's group, from lines of "ID:CONTROLLERS:PATH". Version 2 lists no controllers.
fs::path own_group(const std::string& root, bool is_version_2) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string id, names, path; getline(getline(getline(file, id, ':'), names, ':'), path);) {
    if (is_version_2 ? names.empty() : lists_cpu(names)) return path;
  }
  return {};
}

/// Rounded down, as threads that overdraw it are all stopped for the rest of the period. No limit is "max" or -1.
int64_t quota_in(const fs::path& group, bool is_version_2) {
  int64_t time = 0, period = 0;
  if (is_version_2) {
    std::ifstream(group / "cpu.max") >> time >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> time;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return time > 0 && period > 0 ? std::max<int64_t>(time / period, 1) : kNoQuota;
}

/// The least quota from the group that is mounted, `top`, down to the process's own.
int64_t quota_under(fs::path folder, const fs::path& top, const fs::path& own, bool is_version_2) {
  int64_t least = quota_in(folder, is_version_2);
  for (const fs::path& step : own.lexically_relative(top)) {
    if (step == "..") return kNoQuota;
    least = std::min(least, quota_in(folder /= step, is_version_2));
  }
  return least;
}

}  // namespace

std::optional<int> cpu_quota(const std::string& root) {
  int64_t least = kNoQuota;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; getline(mounts, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped, top, folder, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> top >> folder;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> options;
    const bool is_version_2 = type == "cgroup2";
    if (is_version_2 || lists_cpu(options))
      least = std::min(least, quota_under(root + folder, top, own_group(root, is_version_2), is_version_2));
  }
  return least == kNoQuota ? std::nullopt : std::optional(static_cast<int>(least));
}

}  // namespace clew::os
