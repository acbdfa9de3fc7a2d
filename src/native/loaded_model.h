// A compiled model in this process, as the runtime takes it.
#pragma once

#include "clew/error.h"
#include "native/codegen/jit.h"
#include "native/compiled_model.h"
#include "native/runtime/gpu/process.h"
#include "native/runtime/workspace.h"

namespace clew::native {

class LoadedModel {
 public:
  explicit LoadedModel(CompiledModel compiled);
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  const CompiledModel& compiled() const { return compiled_; }
  const clew_model& for_runtime() const { return model_; }

  void prepare(Workspace& workspace) const {
    if (!clew_prepare(&workspace, model_.slots, longest_text_)) throw std::bad_alloc();
    if (kernels_ && !clew_attach_device(&workspace, kernels_->driver)) throw Error(workspace.message);
  }
  /// As `clew_run`.
  clew_status run(Workspace& workspace, const clew_tensor* inputs) const {
    return clew_run(&workspace, &model_, inputs);
  }

 private:
  CompiledModel compiled_;
  LoadedCode code_;
  std::vector<const void*> constants_;
  std::vector<std::shared_ptr<const void>> holds_;
  std::vector<Wording> wordings_;
  std::vector<clew_failure> failures_;
  std::vector<clew_port> state_ports_;
  std::vector<clew_carry> carries_;
  int64_t longest_text_ = 0;
  std::shared_ptr<clew_kernels> kernels_;
  clew_model model_{};
};

}  // namespace clew::native
