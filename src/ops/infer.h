// The types of the results of operators.
#pragma once

#include "ir/graph.h"

namespace clew::ops {

/// Sets the types of the node's outputs from its inputs' types and constants. Throws `Error` with the operator, the
/// rule and the types received. The outputs of an unknown operator keep the types they have. Regions must be typed
/// already; a body is inferred again if its inputs turn out more general, as when a Loop's state grows. Choices get
/// their standard spelling, and a node of ONNX Runtime's with an attribute that Clew lacks is tied to its version.
void infer(ir::Node& node);

enum class ShapeErrors : uint8_t { report, tolerate };

/// Infers every node again, through regions and function calls. A value's old type fills in where nothing is found.
/// A node whose shapes clash may never run, so by default it only gets outputs of unknown shape.
void infer(ir::Model& model, ShapeErrors shape_errors = ShapeErrors::tolerate);
/// The same for a graph's nodes from `first_node` on, as after a splice. `model` has the functions that they call.
void infer(ir::Graph& graph, size_t first_node, const ir::Model& model, ShapeErrors shape_errors);

}  // namespace clew::ops
