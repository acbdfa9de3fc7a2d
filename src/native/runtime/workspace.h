// The memory that calls keep between them.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "clew/array.h"
#include "native/runtime/runtime.h"
#include "os/locks.h"

namespace clew::native {

/// What one call at a time works in, on the pool's threads. Any model can use any workspace.
struct Workspace : clew_workspace {
  /// A stream's has room for each piece of its state.
  explicit Workspace(size_t pieces = 0);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { clew_clear(this); }

  std::vector<clew_tensor> inputs;
  /// The values that the host holds for a model, by handle.
  std::vector<Datum> held;
  uint32_t calls = 0;

 private:
  std::vector<clew_state> states_;
};

/// Leaves an array alone if it has this type and shape and may be written to. Otherwise puts a new one in its place.
void make_room(Datum& output, DType type, Sizes shape);

/// Both arrays are row-major.
void set_state(clew_workspace& workspace, size_t number, const Array& array);
Array copy_of_state(clew_workspace& workspace, size_t number);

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
