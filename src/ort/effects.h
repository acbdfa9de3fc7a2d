// Checks and prints on ONNX Runtime, as a custom operator that calls back.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ort/library.h"

namespace clew::ort {

/// Makes each check and print a node of that operator. If there are any, the model gets one more output, the last.
void call_back_for_effects(ir::Model& model);
bool calls_back(const ir::Model& model);

/// The message of a check, if that is why ONNX Runtime failed.
std::optional<std::string_view> failed_check_in(std::string_view status);

/// Must outlive the sessions that are made with the options.
class EffectOperator : OrtCustomOp {
 public:
  EffectOperator(const Library& library, OrtSessionOptions* options);
  EffectOperator(const EffectOperator&) = delete;
  EffectOperator& operator=(const EffectOperator&) = delete;

 private:
  void compute(OrtKernelContext* context) const;

  const Library& library_;
  Owned<OrtCustomOpDomain> domain_;
};

}  // namespace clew::ort
