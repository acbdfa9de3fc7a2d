// Operators that ONNX defines in terms of others.
#pragma once

#include <memory>

#include "ir/graph.h"

namespace clew::ops {

/// The node's ONNX function body for its attributes and input types, upgraded and inferred; null if it has none. The
/// graph has one input and output for each of the node's that is present. Its nodes may have function bodies in turn.
std::unique_ptr<ir::Graph> expand(const ir::Node& node);

}  // namespace clew::ops
