// One compilation of a model, and the running of it.
#pragma once

#include <atomic>
#include <map>

#include "native/codegen/jit.h"
#include "native/host.h"
#include "native/kernel/report.h"
#include "native/lower/containers.h"
#include "native/runtime/workspace.h"

namespace clew::native {

struct Scheduled;

class Variant {
 public:
  /// Compiles for this machine, and loads the code.
  Variant(const ir::Graph& graph, Scheduled& scheduled, const Host& host);

  /// False if this code is not for these inputs. `calls` counts those calls of the model that draw random numbers.
  bool try_run(std::span<const Datum> inputs, std::span<Datum> outputs, Workspace& workspace,
               std::atomic<uint64_t>& calls) const;

  /// For a stream. Resident state is in the workspace, and its inputs and outputs are passed over.
  std::span<const Carry> carries() const { return carries_; }
  std::string report() const { return report_.text() + state_report_; }
  int fallback_nodes() const { return static_cast<int>(externals_.size()); }

 private:
  /// How a value passes between the host and generated code.
  struct Port {
    Port(const Program& program, const Stage* stage);

    bool is_left_out = true;
    /// Undefined if only the host can look into the value.
    DType type{};
    /// -1 for a size that may vary.
    std::vector<int64_t> shape;
    /// Where the host holds the value, if it does.
    int64_t handle = -1;
    Type opaque_type;
    /// Which of the workspace's residents this is, if any.
    std::optional<size_t> resident;

    bool accepts(const Datum& datum) const;
    bool accepts(DType dtype, Sizes sizes) const;
  };
  struct ExternalNode {
    std::string description;
    std::vector<Port> operands, results;
    Forms forms;
    std::shared_ptr<const ir::Runnable> runnable;
  };
  struct Call;

  bool try_parts(std::span<const Datum> inputs, Call& call) const;

  std::vector<Port> inputs_, outputs_;
  Forms input_forms_, output_forms_;
  /// Whether inputs and outputs pass as they are.
  bool is_direct_ = true;
  bool is_random_ = false;
  std::map<int, ExternalNode> externals_;
  std::vector<Datum> held_at_start_;
  std::vector<Failure> failures_;
  size_t slots_ = 0;
  int64_t workers_;
  std::vector<Array> constants_;
  std::vector<const void*> constant_addresses_;
  LoadedCode code_;
  Report report_;
  std::vector<Carry> carries_;
  std::string state_report_;
};

}  // namespace clew::native
