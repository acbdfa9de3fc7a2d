// Writes a model as a library and its header.
#pragma once

#include <filesystem>

#include "clew/library.h"
#include "ir/graph.h"

namespace clew::engine {

/// `samples` holds the data of those in `options`.
LibraryFiles write_library(ir::Model model, const std::filesystem::path& path, const LibraryOptions& options,
                           const std::map<std::string, Datum>& samples);

}  // namespace clew::engine
