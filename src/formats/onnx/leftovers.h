// Removes the nodes that spelt out an operator in a file, once that is restored. Other dead code is the file's own.
#pragma once

#include <unordered_set>

#include "ir/builder.h"

namespace clew::formats {

/// Removes `spare`, the nodes that made `values`, and those before them, as far as nothing else reads them.
void remove_leftovers(ir::Graph& root, ir::Values values, std::unordered_set<const ir::Node*> spare = {});

}  // namespace clew::formats
