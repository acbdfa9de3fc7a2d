#include "native/cache/store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <map>

#include "os/locks.h"
#include "os/pages.h"
#include "os/unnamed_files.h"

namespace clew::native {
namespace {

namespace fs = llvm::sys::fs;

constexpr uint64_t kMaxBytes = uint64_t{4} << 30, kMaxFiles = 20000;
constexpr time_t kMaxIdleSeconds = time_t{90} * 24 * 3600;
/// Smaller arrays lie in the entry itself, since mapping a file costs as much as copying them.
constexpr size_t kLeastBytesMapped = 32 << 10;
/// Only files with this prefix are pruned, so nothing else in the folder is at risk.
constexpr std::string_view kPrefix = "llvmcache-";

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

std::string path_of(const std::string& home, const Digest& name, std::string_view kind) {
  return fmt::format("{}/{}{:016x}{:016x}.{}", home, kPrefix, name[0], name[1], kind);
}

/// A whole file. It has no bytes if there is none.
struct Mapping {
  Mapping(const Digest& name, std::string_view kind) : name(name) {
    const std::string home = folder();
    const os::Descriptor file(home.empty() ? -1 : open(path_of(home, name, kind).c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status{};
    if (!file || fstat(file.number(), &status) != 0) return;
    const void* start = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.number(), 0);
    if (start != MAP_FAILED) bytes = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (!bytes.empty()) munmap(const_cast<char*>(bytes.data()), bytes.size());
  }

  Digest name;
  std::string_view bytes;
  /// How many loaded models want it in memory.
  mutable std::atomic<int> readers = 0;
};

/// The weights that this process has mapped and found whole.
class MappedWeights {
 public:
  using Shared = std::shared_ptr<const Mapping>;

  /// What this process has just written need not be checked.
  Shared find(const Digest& digest, bool is_trusted = false) {
    if (Shared known = look_up(by_digest_, digest)) return known;
    auto mapping = std::make_shared<const Mapping>(digest, "weights");
    if (mapping->bytes.empty() || (!is_trusted && digest_of(mapping->bytes) != digest)) return nullptr;
    const std::scoped_lock lock(mutex_);
    by_digest_[digest] = by_address_[mapping->bytes.data()] = mapping;
    if (by_digest_.size() + by_address_.size() > next_sweep_) sweep();
    return mapping;
  }

  Shared at(const void* address) { return look_up(by_address_, address); }

 private:
  template <class Key>
  using Table = std::map<Key, std::weak_ptr<const Mapping>>;

  template <class Key>
  Shared look_up(const Table<Key>& table, const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = table.find(key);
    return found == table.end() ? nullptr : found->second.lock();
  }

  void sweep() {
    const auto is_gone = [](const auto& row) { return row.second.expired(); };
    std::erase_if(by_digest_, is_gone);
    std::erase_if(by_address_, is_gone);
    next_sweep_ = 2 * (by_digest_.size() + by_address_.size());
  }

  os::BriefMutex mutex_;
  Table<Digest> by_digest_;
  Table<const void*> by_address_;
  size_t next_sweep_ = 0;
};

MappedWeights& mapped_weights() {
  static MappedWeights instance;
  return instance;
}

std::string_view bytes_of(const Array& array) { return {static_cast<const char*>(array.data()), array.bytes()}; }

/// An entry starts with this, which shows damage, and a file that has the wrong name.
std::string seal_of(const Digest& key, std::string_view bytes) {
  const Digest digest = digest_of(bytes);
  return fmt::format("{:016x}{:016x}", digest[0] ^ key[0], digest[1] ^ key[1]);
}

bool write(const std::string& home, const Digest& name, std::string_view kind, std::string_view bytes) {
  // To write past this limit would end the process.
  if (rlimit most{}; getrlimit(RLIMIT_FSIZE, &most) == 0 && bytes.size() > most.rlim_cur) return false;
  os::Draft draft(path_of(home, name, kind), home, S_IRUSR);
  return draft.file() && draft.file().write(bytes) && draft.publish();
}

/// Keeps the files that were used last. Any of them, or the folder, may vanish meanwhile, which LLVM's pruning aborts
/// on.
void prune(const std::string& home) {
  struct File {
    time_t used;
    uint64_t bytes;
    std::string path;
  };
  std::vector<File> files;
  std::error_code error;
  uint64_t total = 0;
  for (std::filesystem::directory_iterator at(home, error); !error && at != end(at); at.increment(error)) {
    struct stat status{};
    if (at->path().filename().native().starts_with(kPrefix) && stat(at->path().c_str(), &status) == 0)
      total += files.emplace_back(status.st_atime, status.st_size, at->path()).bytes;
  }
  const uint64_t free = std::filesystem::space(home, error).available;
  if (error) return;
  const uint64_t most_bytes = std::min(kMaxBytes, (free + total) / 4);
  std::ranges::sort(files, std::greater(), &File::used);
  for (; !files.empty(); files.pop_back()) {
    const File& oldest = files.back();
    if (total <= most_bytes && files.size() <= kMaxFiles && time(nullptr) - oldest.used <= kMaxIdleSeconds) break;
    unlink(oldest.path.c_str());
    total -= oldest.bytes;
  }
}

/// A key is a random number, so the folder is scanned about once for each 4 MiB or 128 entries.
void prune_now_and_then(const std::string& home, const Digest& key, size_t bytes_added) {
  if (key[0] % (4 << 20) < bytes_added + (32 << 10)) prune(home);
}

}  // namespace

Digest digest_of(const std::function<std::string_view()>& next_piece) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (std::string_view piece; !(piece = next_piece()).empty();)
    XXH3_128bits_update(&state, piece.data(), piece.size());
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return {hash.high64, hash.low64};
}

Digest digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Digest digest_of(const Array& weights) {
  const auto mapping = mapped_weights().at(weights.data());
  return mapping && mapping->bytes.size() == weights.bytes() ? mapping->name : digest_of(bytes_of(weights));
}

bool has_cache() { return !folder().empty(); }

bool is_mapped_when_kept(DType type, Sizes shape) {
  return type != DType::string && Array::bytes_for(type, shape) >= kLeastBytesMapped;
}

bool is_worth_keeping(size_t bytes) { return bytes <= kMaxBytes / 4; }

void keep_entry(const Digest& key, std::string_view bytes, std::span<const Weights> weights) {
  const std::string home = folder();
  size_t total = bytes.size();
  for (const Weights& each : weights) total += each.array.bytes();
  if (home.empty() || !is_worth_keeping(total)) return;
  const auto keep = [&](const Weights& each) {
    const Mapping kept(each.digest, "weights");
    const bool is_its_file = !kept.bytes.empty() && mapped_weights().at(each.array.data());
    return is_its_file || kept.bytes == bytes_of(each.array) ||
           write(home, each.digest, "weights", bytes_of(each.array));
  };
  if (std::ranges::all_of(weights, keep)) write(home, key, "entry", seal_of(key, bytes).append(bytes));
  prune_now_and_then(home, key, total);
}

std::optional<std::string> find_entry(const Digest& key) {
  const Mapping file(key, "entry");
  std::string bytes(file.bytes.substr(std::min(file.bytes.size(), 2 * sizeof(Digest))));
  if (!file.bytes.starts_with(seal_of(key, bytes))) return std::nullopt;
  return bytes;
}

Array find_weights(const Digest& digest, DType type, Sizes shape) {
  const auto mapping = mapped_weights().find(digest);
  return mapping ? Array::adopt(type, shape, mapping->bytes.data(), mapping) : Array();
}

void set_aside(std::span<Array* const> weights) {
  const std::string home = folder();
  size_t written = 0;
  Digest digest{};
  for (Array* array : weights) {
    if (home.empty() || !is_mapped_when_kept(array->dtype(), array->shape())) continue;
    Array mapped = find_weights(digest = digest_of(*array), array->dtype(), array->shape());
    if (!mapped && write(home, digest, "weights", bytes_of(*array))) {
      const auto trusted = mapped_weights().find(digest, true);
      mapped = find_weights(digest, array->dtype(), array->shape());
      written += array->bytes();
    }
    if (mapped) let_go(*array = mapped);
  }
  if (written > 0) prune_now_and_then(home, digest, written);
}

void let_go(const Array& weights) {
  const auto mapping = weights ? mapped_weights().at(weights.data()) : nullptr;
  if (mapping && mapping->readers == 0) os::drop_pages(mapping->bytes);
}

std::shared_ptr<const void> hold_in_memory(const Array& weights) {
  const auto mapping = mapped_weights().at(weights.data());
  if (!mapping) return nullptr;
  ++mapping->readers;
  os::touch_pages(mapping->bytes);
  return {mapping.get(), [mapping](const Mapping* held) { --held->readers; }};
}

}  // namespace clew::native
