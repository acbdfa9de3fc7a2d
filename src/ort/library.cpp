#include "ort/library.h"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "ort/adapt.h"
#include "ort/effects.h"
#include "ort/ort.h"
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
  library.api = entry()->GetApi(library.api_version);
  if (!library.api)
    fail("'{}' is ONNX Runtime {}, and Clew needs 1.{} or later", path, library.version, library.api_version);
  // From 1.29 on, ONNX Runtime reports to its maker unless the environment forbids it.
  if (!library.is_before("1.29")) setenv("ORT_DISABLE_TELEMETRY", "1", 0);
  // Errors come back as statuses, so they need not be logged as well.
  library.check(library.api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "clew", &library.environment));
  library.check(library.api->DisableTelemetryEvents(library.environment));
  library.check(library.api->GetAllocatorWithDefaultOptions(&library.allocator));
  library.check(library.api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &library.host_memory));
  return library;
}

struct Libraries {
  os::Mutex mutex;
  std::string default_path = "libonnxruntime.so.1";
  std::map<std::string, Library> loaded;
};

Libraries& libraries() {
  static Libraries all;
  return all;
}

}  // namespace

void set_default_library(const std::string& path) {
  const std::scoped_lock lock(libraries().mutex);
  libraries().default_path = path;
}

const Library& Library::at(const std::string& path) {
  auto& [mutex, default_path, loaded] = libraries();
  const std::scoped_lock lock(mutex);
  const std::string& file = path.empty() ? default_path : path;
  const auto found = loaded.find(file);
  return found != loaded.end() ? found->second : loaded.emplace(file, load(file)).first->second;
}

bool Library::is_before(const char* release) const { return strverscmp(version.c_str(), release) < 0; }

void Library::fail_with(OrtStatus* status) const {
  const Owned<OrtStatus> owned(status, api->ReleaseStatus);
  const std::string_view message = api->GetErrorMessage(status);
  if (const auto own = failed_check_in(message)) fail("{}", *own);
  if (message.find(divisor_check_name) != std::string_view::npos) fail("integer division by zero");
  fail("ONNX Runtime: {}", message.substr(0, message.find_last_not_of(" \n") + 1));
}

}  // namespace clew::ort
