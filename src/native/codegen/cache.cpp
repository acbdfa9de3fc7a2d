#include "native/codegen/cache.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BLAKE3.h>
#include <llvm/Support/CachePruning.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <unistd.h>

#include <cstdlib>

#include "os/unnamed_files.h"

namespace clew::native {
namespace {

namespace fs = llvm::sys::fs;

constexpr uint64_t kMaxBytes = uint64_t{256} << 20, kMaxFiles = 20000;

std::string digest(llvm::StringRef first, llvm::StringRef second = {}) {
  llvm::BLAKE3 hash;
  hash.update(first);
  hash.update(second);
  return llvm::toHex(hash.final<20>(), true);
}

/// Empty unless the folder is this user's alone, as the code in it gets run.
std::string folder() {
  llvm::SmallString<128> path;
  if (const char* given = std::getenv("CLEW_CACHE_DIR")) {
    path = given;
  } else if (llvm::sys::path::cache_directory(path)) {
    llvm::sys::path::append(path, "clew", "code");
  }
  fs::file_status status;
  if (path.empty() || fs::create_directories(path, true, fs::owner_all) || fs::status(path, status)) return {};
  const bool is_private =
      status.getUser() == geteuid() && (status.permissions() & (fs::group_write | fs::others_write)) == 0;
  return is_private ? std::string(path) : std::string();
}

}  // namespace

std::string cached_object(std::string_view source, const std::function<std::string()>& compile) {
  const std::string home = folder();
  if (home.empty()) return compile();
  // LLVM prunes only files with this prefix, so nothing else in the folder is at risk.
  const std::string key = digest(source), path = home + "/llvmcache-" + key;
  if (const auto file = llvm::MemoryBuffer::getFile(path, false, false, true)) {
    const llvm::StringRef bytes = (*file)->getBuffer(), object = bytes.substr(key.size());
    if (bytes.starts_with(digest(key, object))) return object.str();
  }

  std::string object = compile();
  os::Draft entry(path, home, fs::owner_read | fs::owner_write);
  if (entry.file() && entry.file().write(digest(key, object) + object)) entry.publish();
  llvm::pruneCache(home, {.Interval = std::chrono::minutes(1),
                          .Expiration = std::chrono::hours(24 * 90),
                          .MaxSizeBytes = kMaxBytes,
                          .MaxSizeFiles = kMaxFiles});
  return object;
}

}  // namespace clew::native
