// The module of JavaScript that runs a model's WebAssembly, and its types.
#pragma once

#include <set>

#include "formats/c_header.h"

namespace clew::formats {

/// `imports` has the functions of the C library that the code calls. Throws for one that the module cannot give.
std::string js_module_of(const CHeader& header, const std::set<std::string>& imports);
std::string js_types_of(const CHeader& header);

}  // namespace clew::formats
