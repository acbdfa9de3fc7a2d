// Reading files by mapping them, and replacing them atomically.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "clew/array.h"

namespace clew::formats {

/// A file's bytes, which last as long as a copy of `owner`.
struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  /// Shares the bytes from `offset` on, which the caller has checked are there, or copies them if they are misaligned.
  Array array_at(size_t offset, DType dtype, Sizes shape) const;
};

/// Maps a regular file, and reads anything else, such as a pipe. Refuses a Git LFS pointer.
FileBytes read_file(const std::filesystem::path& path);

/// A new file that takes the place of `path` on `commit`, and leaves no trace without it.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void flush();
  void write_through(std::string_view bytes) const;
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path path_, temporary_;
  int descriptor_ = -1;
  std::string buffer_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Of an array of numbers.
inline std::string_view bytes_of(const Array& array) { return {static_cast<const char*>(array.data()), array.bytes()}; }

}  // namespace clew::formats
