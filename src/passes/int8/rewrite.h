// Writes int8 layers in the standard form: QuantizeLinear and DequantizeLinear around the float operators.
#pragma once

#include "passes/int8/layers.h"

namespace clew::passes {

/// `channels` is the calibration of the layers' activations. The `spared` noisiest layers stay as they are, and so do
/// those whose inputs the samples do not show. Tells how many layers were converted.
size_t round_to_bytes(ir::Model& model, const Layers& layers, std::span<const Channels> channels, size_t spared);

}  // namespace clew::passes
