// A model as a C++ project that rebuilds it with Clew.
#pragma once

#include <filesystem>
#include <string_view>

#include "ir/graph.h"

namespace clew::formats {

/// Writes model.h, model.cpp, main.cpp, weights.safetensors and CMakeLists.txt into an existing folder. The code is in
/// a namespace called after `name`. The model must have no functions and no dead code.
void write_project(const ir::Model& model, std::string_view name, const std::filesystem::path& folder);

}  // namespace clew::formats
