// Files that have no name while they are written, so that not even a kill leaves them behind.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace clew::os {

/// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept { return std::swap(number_, other.number_), *this; }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int number() const { return number_; }
  /// By which this process, and a child that inherits the descriptor, can open the file again.
  std::string path() const;
  /// False on failure, with `errno` set.
  bool write(std::string_view bytes) const;

 private:
  int number_;
};

/// A file in memory, for the input or output of a child process. Throws `Error` on failure.
Descriptor memory_file(std::string_view contents = {});

/// A file that takes the place of `path` once it is complete.
class Draft {
 public:
  /// `folder` is on the file system of `path`. On failure `file()` tests false, with `errno` set.
  Draft(std::filesystem::path path, const std::filesystem::path& folder, mode_t mode);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const std::filesystem::path& path() const { return path_; }
  const Descriptor& file() const { return file_; }
  /// Atomic. False on failure, with `errno` set.
  bool publish();

 private:
  std::filesystem::path path_, temporary_;
  Descriptor file_;
};

}  // namespace clew::os
