// Rewrites what only Clew can run into standard operators that give the same bits on ONNX Runtime.
#pragma once

#include "ir/graph.h"

namespace clew::quant {

/// Whether the model has any of `operators.h`, or block-scaled weights in a form that ONNX Runtime lacks.
bool needs_expanding(const ir::Model& model);

/// The new values have no types yet.
void expand(ir::Model& model);

}  // namespace clew::quant
