// Reading files by mapping them, and replacing them atomically.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "clew/array.h"
#include "clew/error.h"
#include "os/unnamed_files.h"

namespace clew::formats {

/// A file's bytes, which last as long as a copy of `owner`.
struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;

  /// A copy of the bytes from `offset` on, which the caller has checked are there. A mapping would follow its file.
  Array array_at(size_t offset, DType dtype, Sizes shape) const;
};

/// Passes through a file once, with only a little of it in memory at a time.
struct PieceReader {
  FileBytes file;
  size_t dropped = 0, given = 0;

  /// Empty at the end.
  std::string_view next();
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

/// A new file that takes the place of `path` on `commit`, and leaves no trace without it, even after a kill.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);

  void write(std::string_view bytes);
  /// Puts all that was written on the disk, so that `commit` is quick and cannot find it full.
  void flush();
  void commit();

 private:
  const os::Descriptor& file() const { return draft_ ? draft_->file() : device_; }
  void write_through(std::string_view bytes) const;

  std::filesystem::path path_;
  std::unique_ptr<os::Draft> draft_;
  /// A pipe or a device, which must stay what it is.
  os::Descriptor device_;
  std::string buffer_;
};

/// Writes several files to a folder, all of them or none. While it lives, this thread's `AtomicFile`s, which must be
/// for that folder, only join it when they are committed.
class FileBatch {
 public:
  /// The folder need not exist yet.
  explicit FileBatch(const std::filesystem::path& folder);
  FileBatch(const FileBatch&) = delete;
  FileBatch& operator=(const FileBatch&) = delete;
  ~FileBatch();

  /// In alphabetical order.
  std::set<std::filesystem::path> paths() const;
  /// Makes the folder, and puts the files in it, over any of the same names.
  void commit();

 private:
  friend class AtomicFile;
  /// The files wait in the nearest folder that exists, which is on the same file system.
  std::filesystem::path folder_, nearest_;
  std::vector<std::unique_ptr<os::Draft>> drafts_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Of an array of numbers.
inline std::string_view bytes_of(const Array& array) { return {static_cast<const char*>(array.data()), array.bytes()}; }

}  // namespace clew::formats
