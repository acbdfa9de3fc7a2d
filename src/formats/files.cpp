#include "formats/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <random>
#include <system_error>

#include "types/fail.h"

namespace clew::formats {
namespace {

constexpr size_t buffer_size = size_t{1} << 20;

std::string last_error() { return std::generic_category().message(errno); }

struct Descriptor {
  int number;
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) close(number);
  }
};

FileBytes load(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.number < 0 || fstat(file.number, &status) != 0) fail("cannot read '{}': {}", path.string(), last_error());
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    const auto size = static_cast<size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
    if (start == MAP_FAILED) fail("cannot map '{}': {}", path.string(), last_error());
    return {{static_cast<const char*>(start), size},
            std::shared_ptr<void>(start, [size](void* mapping) { munmap(mapping, size); })};
  }
  auto text = std::make_shared<std::string>();
  std::array<char, 16384> chunk{};
  while (const ssize_t count = read(file.number, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR) fail("cannot read '{}': {}", path.string(), last_error());
    if (count > 0) text->append(chunk.data(), count);
  }
  return {*text, text};
}

}  // namespace

Array FileBytes::array_at(size_t offset, DType dtype, Sizes shape) const {
  const char* data = bytes.data() + offset;
  const bool is_aligned = reinterpret_cast<uintptr_t>(data) % std::max(bits_of(dtype) / 8, 1) == 0;
  return is_aligned ? Array::adopt(dtype, shape, data, owner) : Array::copy_of(dtype, shape, data);
}

FileBytes read_file(const std::filesystem::path& path) {
  FileBytes file = load(path);
  if (without_byte_order_mark(file.bytes).starts_with("version https://git-lfs")) {
    fail("'{}' is a Git LFS pointer, not the file itself; run `git lfs pull`", path.string());
  }
  return file;
}

AtomicFile::AtomicFile(const std::filesystem::path& path) : path_(path) {
  struct stat old{};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    // A pipe or a device must stay what it is.
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    std::random_device random;
    temporary_ = path.parent_path() / fmt::format(".clew-{:08x}{:08x}.tmp", random(), random());
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (exists && descriptor_ >= 0) fchmod(descriptor_, old.st_mode & 0777);
  }
  if (descriptor_ < 0) fail_with_errno();
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > buffer_size) flush();
  if (bytes.size() > buffer_size) {
    write_through(bytes);
  } else {
    buffer_ += bytes;
  }
}

void AtomicFile::commit() {
  flush();
  if (temporary_.empty()) return;
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
  // Files that are committed in turn then also reach the disk in turn.
  const Descriptor folder(open((path_.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.number >= 0) fsync(folder.number);
}

void AtomicFile::flush() {
  write_through(buffer_);
  buffer_.clear();
}

void AtomicFile::write_through(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_with_errno();
    if (count > 0) bytes.remove_prefix(count);
  }
}

void AtomicFile::fail_with_errno() const {
  const std::string cause = last_error();
  fail("cannot write '{}': {}", path_.string(), cause);
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace clew::formats
