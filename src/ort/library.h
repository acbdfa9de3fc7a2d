// One ONNX Runtime shared library, loaded at run time.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>

namespace clew::ort {

/// The oldest version of the C API with all that is used here, so that older builds can be swapped in.
inline constexpr uint32_t oldest_api_version = 16;

/// Frees an object of the C API through its `Release` function.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// Stays loaded until the program ends, since arrays may hold its memory.
struct Library {
  const OrtApi* api = nullptr;
  uint32_t api_version = oldest_api_version;
  OrtEnv* environment = nullptr;
  OrtAllocator* allocator = nullptr;
  OrtMemoryInfo* host_memory = nullptr;
  std::string version;

  /// Loads each library once. An empty path means the default one.
  static const Library& at(const std::string& path);

  /// Whether it is older than a release such as "1.25".
  bool is_before(const char* release) const;

  /// Throws `Error` unless the status is success.
  void check(OrtStatus* status) const {
    if (status) fail_with(status);
  }

  /// Calls `create(arguments..., &object)`.
  template <class T, class Create, class... Arguments>
  Owned<T> make(void (*release)(T*), Create create, Arguments... arguments) const {
    T* object = nullptr;
    check(create(arguments..., &object));
    return {object, release};
  }

 private:
  [[noreturn]] void fail_with(OrtStatus* status) const;
};

}  // namespace clew::ort
