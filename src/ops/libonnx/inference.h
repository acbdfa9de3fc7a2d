// Runs libonnx's inference function for an operator on a node of the IR.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ops/schema.h"

namespace clew::ops {

/// Gives a region's inputs these types, and brings the types of its values up to date.
using InferRegion = std::function<void(ir::Graph& region, std::span<const Type> inputs)>;

/// One type for each output. Without `use_shapes`, the inputs' shapes and values are hidden. Throws `Error` with the
/// rule that is broken.
std::vector<Type> infer_with_libonnx(const ir::Node& node, const Schema& schema, bool use_shapes,
                                     const InferRegion& infer_region);

}  // namespace clew::ops
