// The object file that makes generated code a library: the runtime, the weights and the tables that describe the model.
#pragma once

#include "native/codegen/contents.h"

namespace clew::native {

/// It defines the functions of the library's header, which start with `name`, and refers to each variant's entry.
std::string compile_runtime(const std::string& name, const Platform& platform, const Contents& contents,
                            const clew_tables& tables);

}  // namespace clew::native
