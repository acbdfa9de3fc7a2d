#include "native/runtime/workspace.h"

#include <malloc.h>

#include <algorithm>
#include <boost/scope/scope_exit.hpp>
#include <cstdlib>
#include <cstring>

#include "native/runtime/policy.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Memory that is needed even this rarely is kept.
constexpr uint32_t kCallsBetweenTrims = 4096;
constexpr int64_t kLeastBytesTrimmed = 256 << 10;

int64_t room_of(const clew_slot& slot) {
  return static_cast<int64_t>(malloc_usable_size(slot.data)) / CLEW_ALIGNMENT * CLEW_ALIGNMENT;
}

}  // namespace

void Workspace::free_slots() {
  for (clew_slot& slot : slots) std::free(std::exchange(slot, {}).data);
  slot_bytes = 0;
}

void grow_slot(clew_slot& slot, int64_t bytes, bool keeps_contents) {
  if (bytes < 0 || bytes > CLEW_MAX_BYTES) fail("an intermediate tensor is too large for any memory");
  const int64_t capacity = clew_capacity(&slot, bytes, keeps_contents);
  if (!keeps_contents) std::free(std::exchange(slot, {}).data);
  void* data = std::aligned_alloc(CLEW_ALIGNMENT, capacity);
  if (!data) fail("there is not enough memory for an intermediate tensor of {} bytes", bytes);
  if (slot.data) std::memcpy(data, slot.data, slot.bytes);
  std::free(std::exchange(slot, {data, capacity}).data);
}

void Workspace::grow(clew_slot& slot, int64_t bytes, bool keeps_contents) {
  const int64_t room = room_of(slot);
  if (bytes >= 0 && bytes <= room) {
    slot.bytes = std::min(room, clew_capacity(&slot, bytes, keeps_contents));
    return;
  }
  const boost::scope::scope_exit count([&] { slot_bytes += room_of(slot) - room; });
  grow_slot(slot, bytes, keeps_contents);
}

void Workspace::trim() {
  for (clew_slot& slot : slots) {
    const int64_t room = room_of(slot);
    if (room < kLeastBytesTrimmed) continue;
    if (std::exchange(slot.bytes, 0) >= room / 4) continue;
    std::free(std::exchange(slot.data, nullptr));
    slot_bytes -= room;
  }
}

WorkspacePool::Lease WorkspacePool::take() {
  if (Workspace* workspace = ready_.exchange(nullptr, std::memory_order_acquire)) return {workspace, {this}};
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    // So that giving one back cannot fail.
    idle_.reserve(++count_);
    return {new Workspace, {this}};
  }
  Lease lease(idle_.back().release(), {this});
  idle_.pop_back();
  stale_ = std::min(stale_, idle_.size());
  return lease;
}

void WorkspacePool::GiveBack::operator()(Workspace* workspace) const {
  workspace->held.clear();
  if (workspace->slot_bytes > pool->most_bytes_) workspace->free_slots();
  if (++workspace->calls % kCallsBetweenTrims == 0) {
    workspace->trim();
    pool->free_stale_workspaces();
  }
  if (Workspace* displaced = pool->ready_.exchange(workspace, std::memory_order_acq_rel)) {
    const std::scoped_lock lock(pool->mutex_);
    pool->idle_.emplace_back(displaced);
  }
}

void WorkspacePool::free_stale_workspaces() {
  const std::scoped_lock lock(mutex_);
  idle_.erase(idle_.begin(), idle_.begin() + static_cast<ptrdiff_t>(stale_));
  count_ -= std::exchange(stale_, idle_.size());
}

}  // namespace clew::native
