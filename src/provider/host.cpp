#include "provider/host.h"

#include <algorithm>

#include "ort/values.h"
#include "types/fail.h"

namespace clew::provider {

Host::Host(const OrtApiBase& base) {
  version = base.GetVersionString();
  if (is_before("1.23")) fail("Clew needs ONNX Runtime 1.23 or later, not {}", version);
  // To ask for too new an API prints an error.
  api_version = is_before("1.24") ? 23 : 24;
  api = base.GetApi(api_version);
  check(api->GetAllocatorWithDefaultOptions(&allocator));
}

std::vector<const OrtNode*> Host::nodes(const OrtGraph* graph) const {
  return list(api->Graph_GetNumNodes, api->Graph_GetNodes, graph);
}

ValueInfos Host::inputs(const OrtNode* node) const { return list(api->Node_GetNumInputs, api->Node_GetInputs, node); }

ValueInfos Host::outputs(const OrtNode* node) const {
  return list(api->Node_GetNumOutputs, api->Node_GetOutputs, node);
}

ValueInfos Host::operands(const OrtNode* node) const {
  ValueInfos all = inputs(node);
  std::ranges::copy(list(api->Node_GetNumImplicitInputs, api->Node_GetImplicitInputs, node), std::back_inserter(all));
  std::erase(all, nullptr);
  return all;
}

std::vector<std::pair<std::string, const OrtGraph*>> Host::bodies(const OrtNode* node) const {
  const auto count = get<size_t>(api->Node_GetNumSubgraphs, node);
  std::vector<const OrtGraph*> graphs(count);
  std::vector<const char*> names(count);
  if (count > 0) check(api->Node_GetSubgraphs(node, graphs.data(), count, names.data()));
  std::vector<std::pair<std::string, const OrtGraph*>> all;
  for (size_t i = 0; i < count; ++i) all.emplace_back(names[i], graphs[i]);
  return all;
}

std::string Host::op(const OrtNode* node) const { return get<const char*>(api->Node_GetOperatorType, node); }
std::string Host::domain(const OrtNode* node) const { return get<const char*>(api->Node_GetDomain, node); }

std::string Host::name(const OrtValueInfo* value) const {
  return value ? get<const char*>(api->GetValueInfoName, value) : "";
}

Type Host::type(const OrtValueInfo* value) const {
  const OrtTypeInfo* info = nullptr;
  api->ReleaseStatus(api->GetValueInfoTypeInfo(value, &info));
  return type(info);
}

Type Host::type(const OrtTypeInfo* info) const {
  const auto inner = [&](auto getter, const auto* outer) {
    return type(make(api->ReleaseTypeInfo, getter, outer).get());
  };
  const ONNXType kind = info ? get<ONNXType>(api->GetOnnxTypeFromTypeInfo, info) : ONNX_TYPE_UNKNOWN;
  if (kind == ONNX_TYPE_SEQUENCE) {
    const Type item =
        inner(api->GetSequenceElementType, get<const OrtSequenceTypeInfo*>(api->CastTypeInfoToSequenceTypeInfo, info));
    return item ? Type::sequence(item) : Type();
  }
  if (kind == ONNX_TYPE_OPTIONAL) {
    const Type item = inner(api->GetOptionalContainedTypeInfo,
                            get<const OrtOptionalTypeInfo*>(api->CastTypeInfoToOptionalTypeInfo, info));
    return item ? Type::optional(item) : Type();
  }
  if (kind == ONNX_TYPE_MAP) {
    const auto* map = get<const OrtMapTypeInfo*>(api->CastTypeInfoToMapTypeInfo, info);
    const Type item = inner(api->GetMapValueType, map);
    return item ? Type::map(ort::dtype_of(get<ONNXTensorElementDataType>(api->GetMapKeyType, map)), item) : Type();
  }
  if (kind != ONNX_TYPE_TENSOR) return {};

  const auto* tensor = get<const OrtTensorTypeAndShapeInfo*>(api->CastTypeInfoToTensorInfo, info);
  const DType dtype = ort::dtype_of(get<ONNXTensorElementDataType>(api->GetTensorElementType, tensor));
  if (dtype == DType::undefined) return {};
  const std::vector<int64_t> sizes = list(api->GetDimensionsCount, api->GetDimensions, tensor);
  const std::vector<const char*> names = list(api->GetDimensionsCount, api->GetSymbolicDimensions, tensor);
  // 1.23 shows a scalar and a tensor of unknown rank alike.
  if (api_version >= 24 ? !api->TensorTypeAndShape_HasShape(tensor) : sizes.empty()) return Type::tensor(dtype);
  std::vector<Dim> dims;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    dims.push_back(sizes[axis] >= 0 ? Dim(sizes[axis]) : Dim(names[axis]));
  return Type::tensor(dtype, std::move(dims));
}

bool Host::is_constant(const OrtValueInfo* value) const {
  return get<bool>(api->ValueInfo_IsConstantInitializer, value);
}

void Host::log(const OrtLogger* logger, OrtLoggingLevel level, const std::string& message) const {
  api->ReleaseStatus(api->Logger_LogMessage(logger, level, message.c_str(), "clew", 0, "ClewExecutionProvider"));
}

OrtStatus* Host::status_of_exception() const noexcept {
  try {
    throw;
  } catch (const InvalidInput& error) {
    return api->CreateStatus(ORT_INVALID_ARGUMENT, error.what());
  } catch (const std::exception& error) {
    return api->CreateStatus(ORT_FAIL, error.what());
  }
}

}  // namespace clew::provider
