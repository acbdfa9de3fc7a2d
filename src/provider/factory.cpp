// The entry points by which ONNX Runtime finds Clew, and the execution provider that each of its sessions gets.
#include <algorithm>
#include <map>

#include "clew/export.h"
#include "os/shelter.h"
#include "provider/claims.h"
#include "provider/kernel.h"
#include "types/fail.h"

namespace clew::provider {
namespace {

constexpr const char* kName = "ClewExecutionProvider";
/// ONNX Runtime passes a provider's options among the session's own.
constexpr std::string_view kOptionPrefix = "ep.clewexecutionprovider.";

CompileOptions options_of(const Host& host, const OrtSessionOptions* session) {
  const OrtApi& api = *host.api;
  const auto entries = host.make(api.ReleaseKeyValuePairs, api.GetSessionOptionsConfigEntries, session);
  const char *const *keys = nullptr, *const *values = nullptr;
  size_t count = 0;
  api.GetKeyValuePairs(entries.get(), &keys, &values, &count);
  std::map<std::string, std::string> own;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view key = keys[i], value = values[i];
    if (key.starts_with(kOptionPrefix)) own[std::string(key.substr(kOptionPrefix.size()))] = value;
    if (key == "session.disable_cpu_ep_fallback" && value == "1") own.emplace("fallback", "0");
  }
  return parse_options(own);
}

class ExecutionProvider : public OrtEp {
 public:
  ExecutionProvider(const Host& host, const OrtSessionOptions* session, const OrtLogger* logger)
      : OrtEp{ORT_API_VERSION}, host_(host), logger_(logger), options_(options_of(host, session)) {
    GetName = [](const OrtEp* /*self*/) noexcept { return kName; };
    GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
      return of(self).sheltered([&] { of(self).claim(graph, support); });
    };
    Compile = [](OrtEp* self, const OrtGraph** groups, const OrtNode** fused, size_t count,
                 OrtNodeComputeInfo** kernels, OrtNode** /*contexts*/) noexcept {
      return of(self).sheltered([&] { of(self).compile({groups, count}, fused, kernels); });
    };
    ReleaseNodeComputeInfos = [](OrtEp* /*self*/, OrtNodeComputeInfo** kernels, size_t count) noexcept {
      for (OrtNodeComputeInfo* kernel : std::span(kernels, count)) delete static_cast<Kernel*>(kernel);
    };
  }

 private:
  static ExecutionProvider& of(OrtEp* self) { return *static_cast<ExecutionProvider*>(self); }

  OrtStatus* sheltered(const std::function<void()>& work) const {
    return host_.guarded([&] { os::run_sheltered(work); });
  }

  void claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) const {
    if (has_compiled_ && claims_only_once(host_)) return;
    const Claims claims = choose_claims(host_, graph, options_);
    if (!claims.left.empty()) host_.log(logger_, ORT_LOGGING_LEVEL_INFO, "left to other providers:" + claims.left);
    const OrtNodeFusionOptions fusion{.ort_version_supported = ORT_API_VERSION, .drop_constant_initializers = true};
    const OrtEpApi& api = *host_.api->GetEpApi();
    for (const auto& group : claims.groups)
      host_.check(api.EpGraphSupportInfo_AddNodesToFuse(support, group.data(), group.size(), &fusion));
  }

  void compile(std::span<const OrtGraph*> groups, const OrtNode* const* fused, OrtNodeComputeInfo** results) {
    has_compiled_ = true;
    std::vector<std::unique_ptr<Kernel>> kernels;
    for (const OrtGraph* group : groups) {
      kernels.push_back(std::make_unique<Kernel>(host_, group, *fused++, options_));
      host_.log(logger_, ORT_LOGGING_LEVEL_INFO, kernels.back()->explain());
    }
    for (std::unique_ptr<Kernel>& kernel : kernels) *results++ = kernel.release();
  }

  const Host& host_;
  const OrtLogger* logger_;
  CompileOptions options_;
  bool has_compiled_ = false;
};

class Factory : public OrtEpFactory {
 public:
  explicit Factory(const OrtApiBase& base) : OrtEpFactory{ORT_API_VERSION}, host_(base) {
    GetName = [](const OrtEpFactory* /*self*/) noexcept { return kName; };
    GetVendor = [](const OrtEpFactory* /*self*/) noexcept { return "Clew"; };
    GetVendorId = [](const OrtEpFactory* /*self*/) noexcept { return uint32_t{0}; };
    GetVersion = [](const OrtEpFactory* /*self*/) noexcept { return CLEW_VERSION; };
    GetSupportedDevices = offer_processor;
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const* /*devices*/,
                  const OrtKeyValuePairs* const* /*metadata*/, size_t /*count*/, const OrtSessionOptions* session,
                  const OrtLogger* logger, OrtEp** result) noexcept {
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): `guarded` catches it
      return host_of(self).guarded([&] { *result = new ExecutionProvider(host_of(self), session, logger); });
    };
    ReleaseEp = [](OrtEpFactory* /*self*/, OrtEp* provider) noexcept {
      delete static_cast<ExecutionProvider*>(provider);
    };
    // Clew works in the host's ordinary memory, so it has no allocator, no copies and no streams.
    CreateAllocator = [](auto, auto, auto, OrtAllocator** result) noexcept -> OrtStatus* { return none(result); };
    ReleaseAllocator = [](OrtEpFactory* /*self*/, OrtAllocator* /*allocator*/) noexcept {};
    CreateDataTransfer = [](auto, OrtDataTransferImpl** result) noexcept -> OrtStatus* { return none(result); };
    IsStreamAware = [](const OrtEpFactory* /*self*/) noexcept { return false; };
    CreateSyncStreamForDevice = [](auto, auto, auto, OrtSyncStreamImpl** result) noexcept -> OrtStatus* {
      return none(result);
    };
  }

 private:
  static const Host& host_of(const OrtEpFactory* self) { return static_cast<const Factory*>(self)->host_; }

  template <class T>
  static OrtStatus* none(T** result) {
    *result = nullptr;
    return nullptr;
  }

  static OrtStatus* offer_processor(OrtEpFactory* self, const OrtHardwareDevice* const* devices, size_t count,
                                    OrtEpDevice** offered, size_t room, size_t* offered_count) noexcept {
    const OrtApi& api = *host_of(self).api;
    const auto* processor =
        std::ranges::find(devices, devices + count, OrtHardwareDeviceType_CPU, api.HardwareDevice_Type);
    *offered_count = processor != devices + count && room > 0 ? 1 : 0;
    return *offered_count > 0 ? api.GetEpApi()->CreateEpDevice(self, *processor, nullptr, nullptr, offered) : nullptr;
  }

  Host host_;
};

}  // namespace
}  // namespace clew::provider

// NOLINTBEGIN(readability-identifier-naming): these are ONNX Runtime's names
extern "C" CLEW_API OrtStatus* CreateEpFactories(const char* /*name*/, const OrtApiBase* base,
                                                 const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t room,
                                                 size_t* count) {
  try {
    *count = 0;
    if (room > 0) factories[(*count)++] = new clew::provider::Factory(*base);
    return nullptr;
  } catch (const std::exception& error) {
    return base->GetApi(1)->CreateStatus(ORT_FAIL, error.what());
  }
}

extern "C" CLEW_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<clew::provider::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
