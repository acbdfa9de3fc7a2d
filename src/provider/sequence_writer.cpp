#include "provider/sequence_writer.h"

#include <array>

#include "formats/onnx.h"
#include "ort/values.h"

namespace clew::provider {

SequenceWriter::SequenceWriter(const Host& host)
    : OrtCustomOp{.version = ort::oldest_api_version},
      host_(host),
      // There is one in a process, so this is the host's own.
      environment_(host.make(host.api->ReleaseEnv, host.api->CreateEnv, ORT_LOGGING_LEVEL_WARNING, "clew")),
      domain_(host.make(host.api->ReleaseCustomOpDomain, host.api->CreateCustomOpDomain, "clew.provider")),
      session_(nullptr, host.api->ReleaseSession),
      erase_(nullptr, host.api->ReleaseOp) {
  GetName = [](auto /*self*/) { return "Writer"; };
  GetExecutionProviderType = [](auto /*self*/) -> const char* { return nullptr; };
  GetInputTypeCount = [](auto /*self*/) { return size_t{0}; };
  GetOutputTypeCount = [](auto /*self*/) { return size_t{1}; };
  GetOutputType = [](auto /*self*/, size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; };
  GetOutputCharacteristic = [](auto /*self*/, size_t /*index*/) { return INPUT_OUTPUT_REQUIRED; };
  KernelDestroy = [](void* /*kernel*/) {};
  KernelComputeV2 = [](void* /*kernel*/, OrtKernelContext* /*context*/) -> OrtStatus* { return nullptr; };
  CreateKernelV2 = [](const OrtCustomOp* self, const OrtApi* api, const OrtKernelInfo* info, void** kernel) {
    OrtOp* erase = nullptr;
    OrtStatus* status = api->CreateOp(info, "SequenceErase", "", 11, nullptr, nullptr, 0, nullptr, 0, 1, 1, &erase);
    static_cast<const SequenceWriter*>(self)->erase_.reset(erase);
    *kernel = nullptr;
    return status;
  };
  open_session();
}

void SequenceWriter::open_session() {
  const OrtApi& api = *host_.api;
  const std::string model = formats::serialize_model(formats::parse_model_text(
      R"(<opset_import: ["": 18, "clew.provider": 1]> g () => (float[] y) { y = clew.provider.Writer() })"));
  const auto options = host_.make(api.ReleaseSessionOptions, api.CreateSessionOptions);
  host_.check(api.CustomOpDomain_Add(domain_.get(), this));
  host_.check(api.AddCustomOpDomain(options.get(), domain_.get()));
  host_.check(api.SetIntraOpNumThreads(options.get(), 1));
  host_.check(api.SetSessionGraphOptimizationLevel(options.get(), ORT_DISABLE_ALL));
  session_ = host_.make(api.ReleaseSession, api.CreateSessionFromArray, environment_.get(), model.data(), model.size(),
                        options.get());
}

void SequenceWriter::write(const Datum& sequence, const OrtKernelContext* context, OrtValue* output) const {
  const OrtApi& api = *host_.api;
  std::vector<ort::Owned<OrtValue>> tensors;
  std::vector<const OrtValue*> pointers;
  const auto add = [&](const Array& array) {
    pointers.push_back(tensors.emplace_back(ort::copy_to_value(host_, array)).get());
  };
  for (const Datum& item : sequence.items()) add(item.array());
  add(Array::allocate(sequence.type().element().dtype(), std::array<int64_t, 1>{0}));
  const auto longer =
      host_.make(api.ReleaseValue, api.CreateValue, pointers.data(), pointers.size(), ONNX_TYPE_SEQUENCE);
  const OrtValue* input = longer.get();
  host_.check(api.InvokeOp(context, erase_.get(), &input, 1, &output, 1));
}

}  // namespace clew::provider
