#include "native/runtime/workspace.h"

#include <algorithm>

#include "native/runtime/pool.h"
#include "types/fail.h"

namespace clew::native {
namespace {

/// Memory that is needed even this rarely is kept.
constexpr uint32_t kCallsBetweenTrims = 4096;

static_assert(CLEW_MAX_RANK == max_rank);

}  // namespace

Workspace::Workspace(size_t pieces) : clew_workspace{.setup = {.parallel_for = run_on_pool}}, states_(pieces) {
  context.states = states_.data();
  state_count = std::ssize(states_);
}

void make_room(Datum& output, DType type, Sizes shape) {
  const Array& old = output.array();
  if (!old || !old.is_exclusive() || old.dtype() != type || !std::ranges::equal(old.shape(), shape))
    output = Array::allocate(type, shape);
}

void set_state(clew_workspace& workspace, size_t number, const Array& array) {
  const clew_port port{static_cast<int>(array.dtype()), std::ssize(array.shape()), array.shape().data()};
  if (!clew_set_state(&workspace, &workspace.context.states[number], &port, bits_of(array.dtype()) / 8, array.data()))
    fail("there is not enough memory for a state of {} bytes", array.bytes());
}

Array copy_of_state(clew_workspace& workspace, size_t number) {
  const clew_state& kept = workspace.context.states[number];
  Array array = Array::allocate(static_cast<DType>(kept.type), Sizes(clew_shape_of(&kept), kept.rank));
  if (!clew_get_state(&workspace, &kept, array.mutable_data())) throw Error(workspace.message);
  return array;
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
  if (workspace->bytes > pool->most_bytes_) clew_clear(workspace);
  if (++workspace->calls % kCallsBetweenTrims == 0) {
    clew_trim(workspace);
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
