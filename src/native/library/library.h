// Compiles a model ahead of time, into a library that needs only libc and libm.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "native/host.h"

namespace clew::native {

struct LibraryRequest {
  /// A C identifier, with which all the library's symbols start.
  std::string name;
  bool is_shared = false;
  /// Empty for this machine's, and for the target's usual processor.
  std::string triple;
  std::vector<std::string> cpus;
  /// One for each input. Where it is not empty, the code may rely on its sizes and values, behind a check.
  std::vector<Datum> samples;
};

struct Library {
  std::string bytes;
  /// As the code gives them, each with a rank.
  std::vector<Type> output_types;
  std::string triple;
  std::vector<std::string> cpus;
  /// Empty if there is code for all valid inputs. Otherwise the reasons, each on a new line.
  std::string limits;
};

/// The model is as `compile` wants it, and its inputs have no defaults. Those with no rank get their samples'.
Library compile_library(ir::Model& model, const Host& host, const LibraryRequest& request);

/// The C source that every library's header starts with.
std::string_view library_interface();

}  // namespace clew::native
