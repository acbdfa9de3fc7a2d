// A graph as the statements of a C++ function, with the bodies of control flow as lambdas.
#pragma once

#include <span>
#include <string>

#include "formats/source/constants.h"
#include "ir/graph.h"

namespace clew::formats::source {

/// `parameters` are what the graph's inputs are called. The last statement returns the output, or several in braces.
std::string spell_statements(const ir::Graph& graph, std::span<const std::string> parameters, Identifiers& identifiers,
                             Constants& constants);

}  // namespace clew::formats::source
