// Compiling a model ahead of time, into a library that needs no part of Clew.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clew/feedback.h"

namespace clew {

struct LibraryOptions {
  bool shared = false;
  /// Such as "x86_64-windows" or "wasm32"; empty for this machine's. docs/platforms.md lists them.
  std::string target;
  /// LLVM's names, or "native". The library runs the best that its machine supports. The default is the target's usual
  /// one.
  std::vector<std::string> cpus;
  /// Inputs by name, for a model whose code depends on their ranks or values. An input with a default is a constant
  /// unless it has a sample.
  std::map<std::string, Value> samples;
  /// As in `CompileOptions`. Without it, a convolutional network's library is smaller.
  bool winograd = true;
  Precision precision = Precision::exact;
  /// The outputs that the library keeps, and feeds to its next call.
  std::vector<Feedback> state;
  /// The largest value of each open size of the inputs. A context then takes all its memory when it is made.
  std::map<std::string, int64_t> max;
  /// For a GPU, the library holds its kernels and loads the driver when a context is made.
  Device device = Device::cpu;
};

struct LibraryFiles {
  /// For WebAssembly, the header is a module of JavaScript.
  std::string header, library;
  /// Empty unless some valid inputs get `CLEW_ERROR_NOT_COMPILED`. Then it says why.
  std::string warning;
  /// For WebAssembly: the module's declarations for TypeScript.
  std::string types;
};

/// For the path `DIR/NAME`, writes `DIR/NAME.h` and `DIR/libNAME.a`, or whatever the target has in their place: all or
/// none. `NAME` starts all the names in the header.
CLEW_API LibraryFiles compile_library(const Model& model, const std::string& path, const LibraryOptions& options = {});

/// For a function that is written like the body of a Scan, as `stream` takes it. The library keeps its state.
template <class State, class Result, class... Args>
LibraryFiles compile_library(const TypedModel<ScanReturn<State, Result>(State, Args...)>& model,
                             const std::type_identity_t<State>& initial, const std::string& path,
                             LibraryOptions options = {}) {
  for (Feedback& each : detail::feedback_of(model, initial)) options.state.push_back(std::move(each));
  return compile_library(static_cast<const Model&>(model), path, options);
}

}  // namespace clew
