// How a model is compiled and run.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "clew/device.h"

namespace clew {

enum class Backend : uint8_t { native, ort };

/// Native code is `exact` by default: it keeps the rules of docs/numerics.md. `fast` trades some of them for speed.
enum class Precision : uint8_t { exact, fast };

/// An ONNX Runtime execution provider, such as "CUDA", with its own options.
struct Provider {
  std::string name;
  std::map<std::string, std::string> options;
};

struct OrtOptions {
  /// In order of preference. The CPU provider always comes last.
  std::vector<Provider> providers;
  /// Shared libraries that register custom operators.
  std::vector<std::string> operator_libraries;
  /// The ONNX Runtime shared library to load; empty for the default one.
  std::string library;
  /// Whether ONNX Runtime may rewrite the graph. Some of its rewrites change results.
  bool optimize = true;
};

struct CompileOptions {
  Backend backend = Backend::native;
  /// The most threads that one call uses; 0 for one a core.
  int threads = 0;
  /// Whether the native back end may hand an operator that it lacks to ONNX Runtime. If not, that is an error.
  bool fallback = true;
  /// Whether native code times its kernels, for `explain` to report. Call such a model from one thread at a time.
  bool profile = false;
  OrtOptions ort;
  /// Whether native convolutions may use Winograd's method, where the precision allows. It has larger weights.
  bool winograd = true;
  Precision precision = Precision::exact;
  /// Whether a call ends with an error at the first node that gives a NaN. Every result is then read once more.
  bool stop_at_nan = false;
  /// Where native kernels run. What a GPU has no schedule for still runs on the CPU.
  Device device = Device::cpu;
};

/// From text, as hosts give the options of an execution provider: "threads", "precision", "winograd", "fallback",
/// "stop_at_nan" and "device".
CLEW_API CompileOptions parse_options(const std::map<std::string, std::string>& entries);

/// From "cpu", "cuda" or "opencl".
CLEW_API Device parse_device(const std::string& name);

/// Makes this the default ONNX Runtime library of the process, in place of the one that is installed with Clew.
CLEW_API void set_default_ort_library(const std::string& path);

}  // namespace clew
