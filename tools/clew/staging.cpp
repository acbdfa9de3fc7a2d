#include "staging.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <set>

#include "types/fail.h"

namespace clew::cli {

namespace fs = std::filesystem;

Staging::Staging(fs::path destination) : destination_(std::move(destination)) {
  // The nearest folder that exists is on the destination's file system, where moving a file cannot fail halfway.
  fs::path home = fs::absolute(destination_);
  while (!fs::exists(home)) home = home.parent_path();
  std::string name = home / ".clew-XXXXXX";
  if (!mkdtemp(name.data())) fail("cannot write to {}: {}", destination_.string(), std::strerror(errno));
  path_ = name;
}

Staging::~Staging() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void Staging::commit() const {
  std::set<fs::path> targets;
  for (const auto& file : fs::directory_iterator(path_)) targets.insert(destination_ / file.path().filename());
  for (const fs::path& target : targets) {
    if (fs::is_directory(target)) fail("cannot write {}: it is a folder", target.string());
  }
  fs::create_directories(destination_);
  for (const fs::path& target : targets) fs::rename(path_ / target.filename(), target);
  for (const fs::path& target : targets) fmt::println("{}", target.string());
}

}  // namespace clew::cli
