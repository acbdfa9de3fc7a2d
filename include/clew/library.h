// Compiling a model ahead of time, into a library and a C header that need only libc and libm.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "clew/model.h"

namespace clew {

struct LibraryOptions {
  bool shared = false;
  /// "x86_64-linux-gnu" or "aarch64-linux-gnu"; empty for this machine's.
  std::string target;
  /// LLVM's names, or "native". The library runs the best that its machine supports. The default is "x86-64-v3", or
  /// any ARMv8.
  std::vector<std::string> cpus;
  /// Inputs by name, for a model whose code depends on their ranks or values. An input with a default is a constant
  /// unless it has a sample.
  std::map<std::string, Value> samples;
  /// As in `CompileOptions`. Without it, a convolutional network's library is smaller.
  bool winograd = true;
  Precision precision = Precision::exact;
};

struct LibraryFiles {
  std::string header, library;
  /// Empty unless some valid inputs get `CLEW_ERROR_NOT_COMPILED`. Then it says why.
  std::string warning;
};

/// For the path `DIR/NAME`, writes `DIR/NAME.h` and `DIR/libNAME.a` or `.so`: both or neither. `NAME` starts all the
/// names in the header.
CLEW_API LibraryFiles compile_library(const Model& model, const std::string& path, const LibraryOptions& options = {});

}  // namespace clew
