#include "ort/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "ort/ort.h"
#include "types/fail.h"

namespace clew::ort {
namespace {

constexpr std::string_view provider_suffix = "ExecutionProvider";

std::string short_name(std::string_view provider) {
  if (provider.ends_with(provider_suffix)) provider.remove_suffix(provider_suffix.size());
  return std::string(provider);
}

/// Older releases take only these spellings, and no full names. Newer ones take both.
std::string name_to_append(const std::string& provider) {
  for (const char* name :
       {"AZURE", "CoreML", "DML", "JS", "OpenVINO", "QNN", "SNPE", "VitisAI", "WebGPU", "WEBNN", "XNNPACK"}) {
    if (boost::iequals(provider, name)) return name;
  }
  return provider + std::string(provider_suffix);
}

void append_provider(const Library& library, const Provider& provider, const OrtOptions& options,
                     OrtSessionOptions* session) {
  const std::vector<std::string> available = providers(options);
  const auto name = std::ranges::find_if(
      available, [&](const std::string& each) { return boost::iequals(each, short_name(provider.name)); });
  if (name == available.end()) {
    fail("ONNX Runtime {} has no execution provider '{}'; it has {}", library.version, provider.name,
         fmt::join(available, ", "));
  }
  std::vector<const char*> keys, values;
  for (const auto& [key, value] : provider.options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  const OrtApi& api = *library.api;
  // The older providers each have functions of their own.
  const auto append_with = [&](auto release, auto create, auto update, auto append) {
    const auto settings = library.make(release, create);
    library.check(update(settings.get(), keys.data(), values.data(), keys.size()));
    library.check(append(session, settings.get()));
  };
  if (*name == "CUDA") {
    append_with(+api.ReleaseCUDAProviderOptions, api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                api.SessionOptionsAppendExecutionProvider_CUDA_V2);
  } else if (*name == "Tensorrt") {
    append_with(+api.ReleaseTensorRTProviderOptions, api.CreateTensorRTProviderOptions,
                api.UpdateTensorRTProviderOptions, api.SessionOptionsAppendExecutionProvider_TensorRT_V2);
  } else if (*name == "Dnnl") {
    append_with(+api.ReleaseDnnlProviderOptions, api.CreateDnnlProviderOptions, api.UpdateDnnlProviderOptions,
                api.SessionOptionsAppendExecutionProvider_Dnnl);
  } else if (*name == "ROCM") {
    append_with(+api.ReleaseROCMProviderOptions, api.CreateROCMProviderOptions, api.UpdateROCMProviderOptions,
                api.SessionOptionsAppendExecutionProvider_ROCM);
  } else if (*name == "CANN") {
    append_with(+api.ReleaseCANNProviderOptions, api.CreateCANNProviderOptions, api.UpdateCANNProviderOptions,
                api.SessionOptionsAppendExecutionProvider_CANN);
  } else if (*name != "CPU") {
    library.check(api.SessionOptionsAppendExecutionProvider(session, name_to_append(*name).c_str(), keys.data(),
                                                            values.data(), keys.size()));
  } else if (!keys.empty()) {
    fail("the CPU execution provider has no option '{}'", keys[0]);
  }
}

}  // namespace

Owned<OrtSessionOptions> session_options(const Library& library, const CompileOptions& options) {
  if (options.threads < 0) fail("the number of threads cannot be {}", options.threads);
  const OrtApi& api = *library.api;
  auto session = library.make(api.ReleaseSessionOptions, api.CreateSessionOptions);
  library.check(api.SetIntraOpNumThreads(session.get(), options.threads));
  library.check(api.SetSessionLogSeverityLevel(session.get(), ORT_LOGGING_LEVEL_FATAL));
  library.check(
      api.SetSessionGraphOptimizationLevel(session.get(), options.ort.optimize ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
  for (const Provider& provider : options.ort.providers) append_provider(library, provider, options.ort, session.get());
  for (const std::string& path : options.ort.operator_libraries) {
    library.check(api.RegisterCustomOpsLibrary_V2(session.get(), path.c_str()));
  }
  return session;
}

std::string version(const OrtOptions& options) { return Library::at(options.library).version; }

std::vector<std::string> providers(const OrtOptions& options) {
  const Library& library = Library::at(options.library);
  char** names = nullptr;
  int count = 0;
  library.check(library.api->GetAvailableProviders(&names, &count));
  std::vector<std::string> result(count);
  std::transform(names, names + count, result.begin(), short_name);
  library.check(library.api->ReleaseAvailableProviders(names, count));
  return result;
}

}  // namespace clew::ort
