#include "native/loaded_model.h"

#include <algorithm>

#include "native/cache/store.h"
#include "native/runtime/guard.h"

namespace clew::native {

LoadedModel::LoadedModel(CompiledModel compiled)
    : compiled_(std::move(compiled)), code_(load_code(std::exchange(compiled_.object, {}))) {
  for (Array& constant : compiled_.constants) {
    if (uses_guard_pages()) constant = guarded_copy(constant);
    constants_.push_back(constant.data());
    holds_.push_back(hold_in_memory(constant));
  }
  wordings_.reserve(compiled_.failures.size());
  for (const Failure& failure : compiled_.failures) {
    const auto& [start, rest] = wordings_.emplace_back(wording_of(failure));
    failures_.push_back(failure.is_miss ? clew_failure{} : clew_failure{start.c_str(), rest.c_str()});
    longest_text_ = std::max({longest_text_, std::ssize(start), std::ssize(rest)});
  }
  state_ports_.resize(compiled_.carries.size());
  for (const Carry& carry : compiled_.carries) carries_.push_back({nullptr, carry.layout()});
  for (const CompiledModel::Port& port : compiled_.inputs) {
    if (port.state >= 0) carries_[port.state].port = &(state_ports_[port.state] = port.for_runtime());
  }
  model_ = {code_.entry, constants_.data(), failures_.data(), carries_.data(), compiled_.slots, compiled_.is_random};
  if (!compiled_.gpu_code) return;
  longest_text_ = std::max<int64_t>(longest_text_, CLEW_GPU_TEXT_BYTES);
  model_.gpu_code = static_cast<const clew_gpu_code*>(compiled_.gpu_code.data());
  kernels_ = load_kernels(model_);
  model_.kernels = kernels_.get();
}

}  // namespace clew::native
