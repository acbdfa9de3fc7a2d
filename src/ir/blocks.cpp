#include "ir/blocks.h"

#include <sys/mman.h>

#include <array>
#include <cstdint>
#include <cstdlib>

#include "os/locks.h"
#include "types/fail.h"

namespace clew::ir {
namespace {

/// malloc keeps smaller blocks itself, but hands larger ones back to the system.
constexpr size_t smallest_kept = size_t{64} << 10;
constexpr size_t most_bytes_kept = size_t{256} << 20;
constexpr size_t most_blocks_kept = 32;
/// A kept block is freed once a thread has made between one and two times this many arrays without it.
constexpr uint32_t arrays_between_sweeps = 8192;

class Cache {
 public:
  /// The most recently freed block that wastes at most a quarter, since it is likeliest to be in the CPU's cache.
  Block take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (size_t i = count_; i-- > 0;) {
      if (blocks_[i].capacity >= bytes && blocks_[i].capacity - bytes <= bytes / 4) return remove(i);
    }
    return {};
  }

  void keep(Block block) {
    const std::scoped_lock lock(mutex_);
    while (count_ == blocks_.size() || bytes_ + block.capacity > most_bytes_kept) std::free(remove(0).start);
    blocks_[count_++] = block;
    bytes_ += block.capacity;
  }

  /// Frees the blocks that were here at the last sweep already.
  void sweep() {
    const std::scoped_lock lock(mutex_);
    while (stale_ > 0) std::free(remove(0).start);
    stale_ = count_;
  }

 private:
  Block remove(size_t i) {
    if (i < stale_) --stale_;
    const Block block = blocks_[i];
    for (--count_; i < count_; ++i) blocks_[i] = blocks_[i + 1];
    bytes_ -= block.capacity;
    return block;
  }

  os::BriefMutex mutex_;
  std::array<Block, most_blocks_kept> blocks_{};
  /// The stale blocks come first.
  size_t count_ = 0, stale_ = 0;
  size_t bytes_ = 0;
};

constinit Cache cache;

/// One fault then fills 2 MiB, not 4 KiB. It is only advice, so failure changes nothing.
void ask_for_huge_pages(void* start, size_t bytes) {
  constexpr uintptr_t huge_page = uintptr_t{2} << 20;
  const uintptr_t first = (reinterpret_cast<uintptr_t>(start) + huge_page - 1) & ~(huge_page - 1);
  const uintptr_t last = (reinterpret_cast<uintptr_t>(start) + bytes) & ~(huge_page - 1);
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
}

bool is_worth_keeping(size_t bytes) { return bytes >= smallest_kept && bytes <= most_bytes_kept; }

}  // namespace

Block allocate_block(size_t bytes) {
  thread_local uint32_t arrays = 0;
  if (++arrays % arrays_between_sweeps == 0) cache.sweep();
  if (is_worth_keeping(bytes)) {
    if (const Block block = cache.take(bytes); block.start) return block;
  }
  void* start = std::malloc(bytes);
  if (!start) fail("out of memory: cannot allocate {} bytes for a tensor", bytes);
  ask_for_huge_pages(start, bytes);
  return {start, bytes};
}

void free_block(Block block) noexcept {
  if (is_worth_keeping(block.capacity)) {
    cache.keep(block);
  } else {
    std::free(block.start);
  }
}

void free_kept_blocks() { cache.sweep(), cache.sweep(); }

std::shared_ptr<void> allocate_once(size_t bytes) { return {allocate_block(bytes).start, std::free}; }

}  // namespace clew::ir
