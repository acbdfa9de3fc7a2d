// The object file that makes generated code a library: the runtime, the weights and the tables that describe the model.
#pragma once

#include "native/codegen/library_contents.h"

namespace clew::native {

/// It defines the functions of the library's header, and refers to each variant's entry.
std::string compile_tables(const LibraryContents& contents);

}  // namespace clew::native
