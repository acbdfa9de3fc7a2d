#include "ort/library.h"

#include <dlfcn.h>

#include <map>

#include "ort/adapt.h"
#include "ort/effects.h"
#include "os/locks.h"
#include "types/fail.h"

namespace clew::ort {
namespace {

Library load(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail("cannot load ONNX Runtime: {}", dlerror());
  const auto entry = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(handle, "OrtGetApiBase"));
  if (!entry) fail("'{}' is not an ONNX Runtime library", path);
  os::guard_statics_of(reinterpret_cast<void*>(entry));
  Library library;
  library.version = entry()->GetVersionString();
  library.api = entry()->GetApi(api_version);
  if (!library.api) fail("'{}' is ONNX Runtime {}, and Clew needs 1.{} or later", path, library.version, api_version);
  // Errors come back as statuses, so they need not be logged as well.
  library.check(library.api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "clew", &library.environment));
  library.check(library.api->DisableTelemetryEvents(library.environment));
  library.check(library.api->GetAllocatorWithDefaultOptions(&library.allocator));
  library.check(library.api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &library.host_memory));
  return library;
}

}  // namespace

const Library& Library::at(const std::string& path) {
  static os::Mutex mutex;
  static auto& loaded = *new std::map<std::string, Library>;
  const std::scoped_lock lock(mutex);
  const auto found = loaded.find(path);
  if (found != loaded.end()) return found->second;
  return loaded.emplace(path, load(path.empty() ? "libonnxruntime.so.1" : path)).first->second;
}

void Library::fail_with(OrtStatus* status) const {
  const Owned<OrtStatus> owned(status, api->ReleaseStatus);
  const std::string_view message = api->GetErrorMessage(status);
  if (const auto own = failed_check_in(message)) fail("{}", *own);
  if (message.find(divisor_check_name) != std::string_view::npos) fail("integer division by zero");
  fail("ONNX Runtime: {}", message.substr(0, message.find_last_not_of(" \n") + 1));
}

}  // namespace clew::ort
