// The memory that calls keep between them.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "clew/array.h"
#include "native/runtime/abi.h"
#include "native/runtime/resident.h"

namespace clew::native {

/// What one call at a time works in. Any program can use any workspace.
struct Workspace {
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  std::vector<clew_slot> slots;
  std::vector<clew_tensor> inputs;
  /// The values that the host holds for a program, by handle.
  std::vector<Datum> held;
  /// A stream's, for each piece of its state.
  std::vector<Resident> residents;
};

/// Throws `Error` if there is not enough memory, and then leaves the slot valid.
void grow_slot(clew_slot& slot, int64_t bytes, bool keeps_contents);

/// Hands each running call a workspace of its own. A lone caller takes no lock.
class WorkspacePool {
 public:
  struct GiveBack {
    WorkspacePool* pool;
    void operator()(Workspace* workspace) const;
  };
  using Lease = std::unique_ptr<Workspace, GiveBack>;

  Lease take();

 private:
  std::atomic<Workspace*> ready_ = nullptr;
  std::mutex mutex_;
  std::vector<Workspace*> idle_;
  std::vector<std::unique_ptr<Workspace>> all_;
};

}  // namespace clew::native
