#include "formats/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "os/pages.h"
#include "types/fail.h"

namespace clew::formats {
namespace {

namespace fs = std::filesystem;

constexpr size_t buffer_size = size_t{1} << 20, bytes_read_at_once = size_t{2} << 20;

thread_local FileBatch* open_batch = nullptr;

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_write(const fs::path& path) {
  const std::string cause = last_error();
  fail("cannot write '{}': {}", path.string(), cause);
}

void publish(os::Draft& draft) {
  if (!draft.publish()) fail_to_write(draft.path());
}

/// Files that are committed in turn then also reach the disk in turn.
void sync_folder(const fs::path& path) {
  const os::Descriptor folder(open((path / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) fsync(folder.number());
}

struct Unmap {
  size_t size;
  void operator()(const void* mapping) const { munmap(const_cast<void*>(mapping), size); }
};

FileBytes load(const std::filesystem::path& path) {
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file || fstat(file.number(), &status) != 0) fail("cannot read '{}': {}", path.string(), last_error());
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (start == MAP_FAILED) fail("cannot map '{}': {}", path.string(), last_error());
    return {{static_cast<const char*>(start), size}, std::shared_ptr<const void>(start, Unmap{size})};
  }
  auto text = std::make_shared<std::string>();
  std::array<char, 16384> chunk{};
  while (const ssize_t count = read(file.number(), chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) fail("cannot read '{}': {}", path.string(), last_error());
    if (count > 0) text->append(chunk.data(), count);
  }
  return {*text, text};
}

}  // namespace

std::string_view PieceReader::next() {
  if (std::get_deleter<Unmap>(file.owner)) os::drop_pages(file.bytes.substr(0, given).substr(dropped));
  dropped = given;
  const std::string_view piece = file.bytes.substr(given, bytes_read_at_once);
  given += piece.size();
  return piece;
}

Array FileBytes::array_at(size_t offset, DType dtype, Sizes shape) const {
  Array array = Array::allocate(dtype, shape);
  auto* elements = static_cast<char*>(array.mutable_data());
  PieceReader reader{{bytes.substr(offset, array.bytes()), owner}};
  for (std::string_view piece; !(piece = reader.next()).empty();) elements = std::ranges::copy(piece, elements).out;
  return array;
}

FileBytes read_file(const std::filesystem::path& path) {
  FileBytes file = load(path);
  if (without_byte_order_mark(file.bytes).starts_with("version https://git-lfs")) {
    fail("'{}' is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
  }
  return file;
}

AtomicFile::AtomicFile(const fs::path& path) : path_(path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    device_ = os::Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    draft_ = std::make_unique<os::Draft>(path, open_batch ? open_batch->nearest_ : path.parent_path(), 0666);
  }
  if (!file()) fail_to_write(path);
  if (exists && draft_) fchmod(file().number(), old.st_mode & 0777);
}

void AtomicFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > buffer_size) {
    write_through(buffer_);
    buffer_.clear();
  }
  if (bytes.size() > buffer_size) {
    write_through(bytes);
  } else {
    buffer_ += bytes;
  }
}

void AtomicFile::flush() {
  write_through(std::exchange(buffer_, {}));
  if (draft_ && fsync(file().number()) != 0) fail_to_write(path_);
}

void AtomicFile::commit() {
  flush();
  if (!draft_) return;
  if (open_batch) return open_batch->drafts_.push_back(std::move(draft_));
  publish(*draft_);
  sync_folder(path_.parent_path());
}

void AtomicFile::write_through(std::string_view bytes) const {
  if (!file().write(bytes)) fail_to_write(path_);
}

FileBatch::FileBatch(const fs::path& folder) : folder_(folder), nearest_(fs::absolute(folder / ".")) {
  for (std::error_code error; !fs::exists(nearest_, error);) nearest_ = nearest_.parent_path();
  ensure(!open_batch, "batches of files do not nest");
  open_batch = this;
}

FileBatch::~FileBatch() { open_batch = nullptr; }

std::set<fs::path> FileBatch::paths() const {
  std::set<fs::path> all;
  for (const auto& draft : drafts_) all.insert(draft->path());
  return all;
}

void FileBatch::commit() {
  if (std::error_code error; !folder_.empty() && (fs::create_directories(folder_, error), error))
    fail("cannot make the folder '{}': {}", folder_.string(), error.message());
  for (const auto& draft : drafts_) publish(*draft);
  sync_folder(folder_);
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace clew::formats
