// A model as a drawing, in Graphviz's DOT language.
#pragma once

#include <string>

#include "ir/graph.h"

namespace clew::formats {

/// Bodies are nested boxes, edges carry types, and constants are written into the nodes that read them.
std::string dot_text(const ir::Model& model);

}  // namespace clew::formats
