#include "os/unnamed_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <boost/scope/scope_exit.hpp>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "clew/error.h"
#include "os/entropy.h"

namespace clew::os {
namespace {

namespace fs = std::filesystem;

fs::path temporary_name(const fs::path& path) {
  return fmt::format("{}.{:016x}.tmp", path.filename().string().substr(0, 200), fresh_seed());
}

bool link_as(const Descriptor& file, const fs::path& path) {
  return linkat(AT_FDCWD, file.path().c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

Descriptor::~Descriptor() {
  if (*this) close(number_);
}

std::string Descriptor::path() const { return fmt::format("/proc/self/fd/{}", number_); }

bool Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(count);
  }
  return true;
}

Descriptor memory_file(std::string_view contents) {
  Descriptor file(memfd_create("clew", 0));
  if (!file || !file.write(contents))
    throw Error("cannot make a file in memory: " + std::generic_category().message(errno));
  return file;
}

Draft::Draft(fs::path path, const fs::path& folder, mode_t mode)
    : path_(std::move(path)), file_(open((folder / ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode)) {
  if (file_ && access(file_.path().c_str(), F_OK) == 0) return;
  // NFS and some other file systems have no unnamed files, and without /proc none can be given a name.
  fs::path named = folder / temporary_name(path_);
  file_ = Descriptor(open(named.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (file_) temporary_ = std::move(named);
}

Draft::~Draft() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

bool Draft::publish() {
  // Only a rename can replace a file, and Ctrl-C must not come between it and the link.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const boost::scope::scope_exit unblock([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  if (temporary_.empty()) {
    if (link_as(file_, path_)) return true;
    fs::path beside = path_.parent_path() / temporary_name(path_);
    if (errno != EEXIST || !link_as(file_, beside)) return false;
    temporary_ = std::move(beside);
  }
  if (rename(temporary_.c_str(), path_.c_str()) != 0) return false;
  temporary_.clear();
  return true;
}

}  // namespace clew::os
