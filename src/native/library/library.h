// Compiles a model ahead of time, into a library that needs no more than a C library.
#pragma once

#include <set>

#include "native/library/contents.h"

namespace clew::native {

struct LibraryRequest {
  /// A C identifier, with which all the library's symbols start.
  std::string name;
  const Platform& platform;
  bool is_shared = false;
  /// Empty for the platform's usual processor.
  std::vector<std::string> cpus;
  /// As in a `ContentsRequest`.
  std::vector<Datum> samples;
  ir::SizeLimits most;
  std::vector<Datum> initial;
};

struct Library {
  std::string bytes;
  /// Without the state. Each has a rank, and the outputs' types are as the code gives them.
  std::vector<Contents::Port> inputs, outputs;
  std::vector<std::string> cpus;
  /// Empty if there is code for all valid inputs. Otherwise the reasons, each on a new line.
  std::string limits;
  /// The bytes that a context needs in all, if they have a limit. Otherwise why not.
  std::optional<int64_t> memory;
  std::string unlimited;
  /// On a bare platform: the most bytes of stack that the library's own functions take.
  std::optional<int64_t> stack;
  /// The functions that it calls and does not define.
  std::set<std::string> imports;
};

Library compile_library(ir::Model& model, const Host& host, const LibraryRequest& request);

/// The C source that every library's header starts with.
std::string_view library_interface();

}  // namespace clew::native
