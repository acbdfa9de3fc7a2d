#include "ort/effects.h"

#include "ops/effects.h"
#include "ort/values.h"
#include "types/fail.h"

namespace clew::ort {
namespace {

constexpr const char *domain = "clew.host", *name = "Effect";
/// `Error` escapes control characters, so no message has these.
constexpr std::string_view token_name = "\x02token", message_start = "\x02", message_end = "\x03";

/// The operator takes these, and then the inputs of the node that it stands for.
enum Input : uint8_t { token_input, text_input, own_inputs };

}  // namespace

void call_back_for_effects(ir::Model& model) {
  if (!ops::has_effect(*model.graph)) return;
  const auto call_back = [](const ir::Builder& b, const ir::Node& node, ir::Value* token) {
    ir::Values inputs{token, b.constant(ops::to_bytes(ops::effect_of(node)))};
    inputs.insert(inputs.end(), node.inputs.begin(), node.inputs.end());
    return b(fmt::format("{}.{}", domain, name), std::move(inputs));
  };
  model.graph->outputs.push_back(ops::chain_effects(*model.graph, call_back));
  model.output_names.emplace_back(token_name);
}

bool calls_back(const ir::Model& model) {
  const ir::Graph& graph = *model.graph;
  return !graph.outputs.empty() && model.output_names.back() == token_name;
}

std::optional<std::string_view> failed_check_in(std::string_view status) {
  const size_t end = status.rfind(message_end), start = status.rfind(message_start, end);
  if (end == std::string_view::npos || start == std::string_view::npos) return {};
  return status.substr(start + 1, end - start - 1);
}

EffectOperator::EffectOperator(const Library& library, OrtSessionOptions* options)
    : OrtCustomOp{.version = oldest_api_version},
      library_(library),
      domain_(library.make(library.api->ReleaseCustomOpDomain, library.api->CreateCustomOpDomain, domain)) {
  using Op = const OrtCustomOp*;
  GetName = [](Op) { return name; };
  GetExecutionProviderType = [](Op) -> const char* { return nullptr; };
  GetInputTypeCount = [](Op) -> size_t { return text_input + 1; };
  GetInputType = [](Op, size_t i) {
    return i == token_input ? ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 : ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  };
  GetInputCharacteristic = [](Op, size_t i) {
    return i == token_input ? INPUT_OUTPUT_REQUIRED : INPUT_OUTPUT_VARIADIC;
  };
  GetInputMemoryType = [](Op, size_t) { return OrtMemTypeDefault; };
  GetVariadicInputMinArity = [](Op) { return 1; };
  GetVariadicInputHomogeneity = [](Op) { return 0; };
  GetOutputTypeCount = [](Op) -> size_t { return 1; };
  GetOutputType = [](Op, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64; };
  GetOutputCharacteristic = [](Op, size_t) { return INPUT_OUTPUT_REQUIRED; };
  // A kernel has no state, so the operator itself serves as each.
  CreateKernelV2 = [](Op op, const OrtApi*, const OrtKernelInfo*, void** kernel) -> OrtStatusPtr {
    *kernel = const_cast<EffectOperator*>(static_cast<const EffectOperator*>(op));
    return nullptr;
  };
  KernelDestroy = [](void*) {};
  KernelComputeV2 = [](void* kernel, OrtKernelContext* context) -> OrtStatusPtr {
    const auto& self = *static_cast<const EffectOperator*>(kernel);
    try {
      return self.compute(context), nullptr;
    } catch (const std::exception& error) {
      const std::string marked = fmt::format("{}{}{}", message_start, error.what(), message_end);
      return self.library_.api->CreateStatus(ORT_FAIL, marked.c_str());
    }
  };
  library.check(library.api->CustomOpDomain_Add(domain_.get(), this));
  library.check(library.api->AddCustomOpDomain(options, domain_.get()));
}

void EffectOperator::compute(OrtKernelContext* context) const {
  const OrtApi& api = *library_.api;
  size_t count = 0;
  library_.check(api.KernelContext_GetInputCount(context, &count));
  std::vector<Datum> inputs;
  for (size_t i = 0; i < count; ++i) {
    const OrtValue* value = nullptr;
    library_.check(api.KernelContext_GetInput(context, i, &value));
    inputs.emplace_back(borrow_array(library_, value));
  }
  const std::optional<ops::Effect> effect = ops::effect_in(inputs[text_input].array());
  if (!effect || effect->pieces.size() + own_inputs != count + (effect->is_check ? 0 : 1))
    fail("the operator {}.{} is for Clew's own use", domain, name);
  ops::perform(*effect, std::span(inputs).subspan(own_inputs));

  OrtValue* token = nullptr;
  void* zero = nullptr;
  library_.check(api.KernelContext_GetOutput(context, 0, nullptr, 0, &token));
  library_.check(api.GetTensorMutableData(token, &zero));
  *static_cast<int64_t*>(zero) = 0;
}

}  // namespace clew::ort
