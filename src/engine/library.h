// Writes a model as a library and its header.
#pragma once

#include <filesystem>

#include "clew/library.h"
#include "ir/graph.h"
#include "ir/session.h"

namespace clew::engine {

/// The model's state comes last. `preparation` stands for that, and for the limits and the samples in `options`.
LibraryFiles write_library(ir::Model model, const std::filesystem::path& path, const LibraryOptions& options,
                           const ir::Preparation& preparation);

}  // namespace clew::engine
