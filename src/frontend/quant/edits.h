// Edits to a model that keep its quantized ports whole: their words, their companions and their metadata.
#pragma once

#include "clew/model.h"
#include "ir/graph.h"

namespace clew::frontend {

/// The names, each followed by that of its companion if it has one.
std::vector<std::string> with_companions(const ir::Model& model, const std::vector<std::string>& names);
/// Gives an input back the companion that a cut dropped as unused.
void restore_companions(ir::Model& model);
/// Renames any value. If it is a quantized port, its companion and its metadata follow.
void rename_value(ir::Model& model, const std::string& from, const std::string& to);
/// Gives a quantized input a type that says more. A last size that becomes fixed needs no companion.
void pin_quantized_input(ir::Model& model, const Port& port, Type type);

}  // namespace clew::frontend
