// The memory that calls keep between them.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "clew/array.h"
#include "native/runtime/abi.h"
#include "native/runtime/resident.h"
#include "os/locks.h"

namespace clew::native {

/// What one call at a time works in. Any program can use any workspace.
struct Workspace {
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { free_slots(); }

  /// As `grow_slot`, but first uses the room that the slot has and does not claim.
  void grow(clew_slot& slot, int64_t bytes, bool keeps_contents);
  /// Frees the large slots that calls have used little of since the last time. The others then claim no room, so that
  /// the code asks again and shows what it needs.
  void trim();
  void free_slots();

  std::vector<clew_slot> slots;
  std::vector<clew_tensor> inputs;
  /// The values that the host holds for a program, by handle.
  std::vector<Datum> held;
  /// A stream's, for each piece of its state.
  std::vector<Resident> residents;
  /// The memory that `grow` has given the slots.
  int64_t slot_bytes = 0;
  uint32_t calls = 0;
};

/// Throws `Error` if there is not enough memory, and then leaves the slot valid.
void grow_slot(clew_slot& slot, int64_t bytes, bool keeps_contents);

/// Hands each running call a workspace of its own, and gives back memory that calls no longer use. A lone caller rarely
/// takes a lock.
class WorkspacePool {
 public:
  /// A workspace of more than `most_bytes` is emptied as soon as its call ends.
  explicit WorkspacePool(int64_t most_bytes = INT64_MAX) : most_bytes_(most_bytes) {}
  WorkspacePool(const WorkspacePool&) = delete;
  WorkspacePool& operator=(const WorkspacePool&) = delete;
  ~WorkspacePool() { delete ready_.load(); }

  struct GiveBack {
    WorkspacePool* pool;
    void operator()(Workspace* workspace) const;
  };
  using Lease = std::unique_ptr<Workspace, GiveBack>;

  Lease take();

 private:
  void free_stale_workspaces();

  int64_t most_bytes_;
  std::atomic<Workspace*> ready_ = nullptr;
  os::BriefMutex mutex_;
  /// The first `stale_` of these have been idle since the last trimming.
  std::vector<std::unique_ptr<Workspace>> idle_;
  size_t stale_ = 0;
  /// Of all the workspaces, idle or not.
  size_t count_ = 0;
};

}  // namespace clew::native
