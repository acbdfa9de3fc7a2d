// From old opsets to the newest.
#pragma once

#include "ops/schema.h"

namespace clew::ops {

/// Rewrites each node that has a `version` into nodes at their newest versions with the same meaning, and infers
/// types. Nodes of domains other than `ai.onnx` and `ai.onnx.ml` keep theirs unless they fit the newest schema.
void upgrade(ir::Model& model);
/// Whether a node of this version must be rewritten to mean the same at a later one.
bool needs_upgrade(const Schema& schema);

}  // namespace clew::ops
