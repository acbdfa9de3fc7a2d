// Models that give another model's outputs and then derivatives of them, which are chosen by name.
#pragma once

#include <string>
#include <vector>

#include "clew/model.h"

namespace clew {

/// Takes a further input `adj_NAME` for each output in `of`, and gives a further output `adj_NAME` for each input or
/// weight in `wrt`: the vector-Jacobian product. `of` may be empty if the model has one output.
CLEW_API Model with_gradients(const Model& model, const std::vector<std::string>& wrt,
                              const std::vector<std::string>& of = {});

/// Gives a further output `dOF/dWRT` for each pair, with the axes of the first and then those of the second.
CLEW_API Model with_jacobians(const Model& model, const std::vector<std::string>& wrt,
                              const std::vector<std::string>& of = {});

}  // namespace clew
