// The quantized types in a model's metadata, as C++.
#pragma once

#include <string>

#include "ir/graph.h"

namespace clew::formats::source {

/// Declares an alias for the type of each quantized input and output. Empty if there is none.
std::string quantized_aliases(const ir::Model& model);

}  // namespace clew::formats::source
