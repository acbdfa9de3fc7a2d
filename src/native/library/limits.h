// The limits that a user sets on the open sizes of a model's inputs.
#pragma once

#include "ir/graph.h"
#include "ir/session.h"

namespace clew::native {

/// What a limit calls an open size: its name, or else as in "x[1]".
std::string name_of_size(const ir::Value& input, size_t axis);

/// For each input, which has a rank, the largest value of each size; or nothing if no open one has a limit. Throws for
/// a limit that names no size.
std::vector<std::vector<int64_t>> most_sizes(const ir::Graph& graph, const ir::SizeLimits& limits);

/// Those of these inputs' open sizes that are not in `limits`, each once.
std::vector<std::string> open_sizes(std::span<ir::Value* const> inputs, const ir::SizeLimits& limits = {});

}  // namespace clew::native
