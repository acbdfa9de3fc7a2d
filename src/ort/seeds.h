// Seeds for random nodes that have none. ONNX Runtime's own are the same in every session of a process and its
// children.
#pragma once

#include "ir/graph.h"

namespace clew::ort {

bool lacks_seeds(const ir::Model& model);

/// A copy of the model in which those nodes have seeds, which differ each time.
ir::Model with_fresh_seeds(const ir::Model& model);

}  // namespace clew::ort
