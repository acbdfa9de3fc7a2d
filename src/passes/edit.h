// Edits that users make to a loaded model. One that throws leaves the model as it was.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/graph.h"

namespace clew::passes {

/// The part of the main graph that computes the values named `outputs` from those named `inputs`. With no `inputs`,
/// it keeps those of the model that it needs; with no `outputs`, all of the model's.
ir::Model cut(const ir::Model& model, std::span<const std::string> inputs, std::span<const std::string> outputs);

/// Fixes a named size of the inputs.
void pin_size(ir::Model& model, std::string_view name, int64_t size);
/// Gives an input a type that says more than its declared one, as for sizes that have no name.
void pin_input(ir::Model& model, std::string_view input, Type type);

/// Renames an input, output, weight or other value of the main graph.
void rename(ir::Model& model, std::string_view from, const std::string& to);

/// The named constants and the defaults of inputs, in order of first use.
std::vector<std::pair<std::string, Array>> weights(const ir::Model& model);
Array weight(const ir::Model& model, std::string_view name);
/// A copy whose first inputs take the places of these weights.
ir::Model with_weights_as_inputs(const ir::Model& model, std::span<const std::string> names);
/// The new weight must have the old one's type and shape.
void replace_weight(ir::Model& model, std::string_view name, const Array& array);

}  // namespace clew::passes
