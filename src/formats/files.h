// Reading files by mapping them, and replacing them atomically.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "clew/array.h"
#include "clew/error.h"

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

/// Gives `parse(FileBytes)` of the file, and adds the file's name to its errors.
template <class Parse>
auto parse_file(const std::filesystem::path& path, const Parse& parse) {
  FileBytes file = read_file(path);
  try {
    return parse(std::move(file));
  } catch (const Error& error) {
    throw Error("cannot read '" + path.string() + "': " + error.what());
  }
}

inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

/// A new file that takes the place of `path` on `commit`, and leaves no trace without it.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  /// Hands what is buffered to the system, which reports a full disk.
  void flush();
  void commit();

 private:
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
