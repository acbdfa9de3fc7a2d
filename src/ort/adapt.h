// Rewrites that work around ONNX Runtime's limits.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace clew::ort {

/// In the name of each node that fails for a zero divisor.
inline constexpr std::string_view divisor_check_name = "clew_divisor_check";

/// The C API cannot make an empty sequence, so such an input is passed with one item too many.
inline bool takes_spare_item(Type input) { return input.kind() == Type::Kind::sequence && input.element().is_tensor(); }

/// A copy of the model that holds snapshots of the weights, has no functions, drops the spare items, calls back for
/// checks and prints, and fails rather than crashes on an integer division that the processor traps.
ir::Model adapt(const ir::Model& model);

}  // namespace clew::ort
