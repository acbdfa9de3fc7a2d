// One compilation of a model, called with Datums: containers, nodes that fall back, and errors as exceptions.
#pragma once

#include <atomic>
#include <map>

#include "native/host.h"
#include "native/kernel/report.h"
#include "native/loaded_model.h"

namespace clew::native {

class Variant {
 public:
  /// `profile` is for code that times its kernels.
  Variant(CompiledModel model, const Host& host, std::optional<Report> profile = {});

  /// False if the code is for other inputs. Resident state is in the workspace, and its inputs
  /// and outputs are passed over. `calls` counts those calls of the model that draw random numbers.
  bool try_run(std::span<const Datum> inputs, std::span<Datum> outputs, Workspace& workspace,
               std::atomic<uint64_t>& calls, ir::Lender* lender) const;

  const CompiledModel& model() const { return code_.compiled(); }
  std::string report() const;
  /// With those among the postponed nodes.
  int fallback_nodes() const;

 private:
  struct Fallback {
    const CompiledModel::External* external;
    std::shared_ptr<const ir::Runnable> runnable;
  };
  struct Call;

  bool try_on_device(std::span<const Datum> inputs, Call& call) const;
  bool try_in_parts(std::span<const Datum> inputs, Call& call) const;
  bool try_ports(std::span<const Datum> inputs, Call& call) const;

  LoadedModel code_;
  std::map<int64_t, Fallback> fallbacks_;
  /// Whether inputs and outputs pass as they are.
  bool is_direct_;
  Device device_;
  int32_t threads_;
  std::optional<Report> profile_;
};

}  // namespace clew::native
