#include "native/runtime/workspace.h"

#include <cstdlib>
#include <cstring>

#include "native/runtime/policy.h"
#include "types/fail.h"

namespace clew::native {

Workspace::~Workspace() {
  for (const clew_slot& slot : slots) std::free(slot.data);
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

WorkspacePool::Lease WorkspacePool::take() {
  if (Workspace* workspace = ready_.exchange(nullptr, std::memory_order_acquire)) return {workspace, {this}};
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) {
    idle_.reserve(all_.size() + 1);
    idle_.push_back(all_.emplace_back(std::make_unique<Workspace>()).get());
  }
  Lease lease(idle_.back(), {this});
  idle_.pop_back();
  return lease;
}

void WorkspacePool::GiveBack::operator()(Workspace* workspace) const {
  workspace->held.clear();
  if (Workspace* displaced = pool->ready_.exchange(workspace, std::memory_order_acq_rel)) {
    const std::scoped_lock lock(pool->mutex_);
    pool->idle_.push_back(displaced);
  }
}

}  // namespace clew::native
