// Checks that a model is in SSA form.
#pragma once

#include "ir/graph.h"

namespace clew::ir {

/// Throws `InternalError` unless each value is defined once, knows its graph and producer, and is used only after its
/// definition and within its graph.
void verify(const Model& model);

}  // namespace clew::ir
