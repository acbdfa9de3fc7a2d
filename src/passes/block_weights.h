// Turns products with constant matrices into products with block-scaled weights.
#pragma once

#include <functional>
#include <optional>

#include "passes/fold.h"
#include "quant/blocks.h"

namespace clew::passes {

/// The constant matrices of at least `min_size` reals that are read by products alone, once for each way round.
std::vector<quant::Matrix> product_weights(const ir::Model& model, int64_t min_size);

/// Replaces each of those that `convert` gives blocks for, and tells how many they were.
size_t quantize_weights(ir::Model& model, int64_t min_size,
                        const std::function<std::optional<quant::Blocks>(const quant::Matrix&)>& convert);

/// Where a product reads a blocked DequantizeLinear of constants, packs those, so that they are never expanded.
void adopt_block_weights(ir::Model& model, const Evaluator& evaluate);

}  // namespace clew::passes
