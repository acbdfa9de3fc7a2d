// Nodes that ONNX Runtime cannot run, or runs wrongly, written in operators that it runs well.
#pragma once

#include "ir/graph.h"

namespace clew::formats {

bool needs_stand_ins(const ir::Graph& graph);
/// The new values have no types yet.
void write_stand_ins(ir::Graph& graph);
/// Makes the formulas that were written for functions of double those functions again.
void restore_functions(ir::Graph& graph);

}  // namespace clew::formats
