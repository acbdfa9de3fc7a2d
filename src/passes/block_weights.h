// Turns the constant matrices of products and of lookups into block-scaled weights.
#pragma once

#include <functional>
#include <optional>

#include "passes/fold.h"
#include "quant/blocks.h"

namespace clew::passes {

struct WeightMatrix : quant::Matrix {
  /// If not, it is a table whose rows are only looked up.
  bool is_multiplied = false;
};

/// The constant matrices of at least `min_size` reals that only products and lookups read, once for each way round.
std::vector<WeightMatrix> weight_matrices(const ir::Model& model, int64_t min_size);

/// Replaces each of those that `convert` gives blocks for, and tells how many they were.
size_t quantize_weights(ir::Model& model, std::span<const WeightMatrix> matrices,
                        const std::function<std::optional<quant::Blocks>(const WeightMatrix&)>& convert);

/// Puts standard operators in place of each MatMulNBits that is slow on ONNX Runtime, or of all.
void standardize_block_products(ir::Model& model, bool replaces_all);

/// Where a product reads blocks of constants that standard operators unpack, packs those, so that they are never
/// expanded.
void adopt_block_weights(ir::Model& model, const Evaluator& evaluate);

}  // namespace clew::passes
