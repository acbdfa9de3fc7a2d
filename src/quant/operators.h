// The operators that quantized tensors are made of. They exist in the graph IR only: export expands them.
#pragma once

#include "ir/graph.h"

namespace clew::quant {

/// | Operator | Inputs | Attributes | Result |
/// |---|---|---|---|
/// | Decode | words | type, field | That field of each word, as its compute type |
/// | Encode | a value for each field, then old words if any | type, fields | Words; the inputs broadcast |
/// | Pack | uint32 | bits, word_bits | The last axis in words, as many to each as fit |
/// | Unpack | words, the last size | bits | The inverse of Pack |
/// | Shift | any tensor | axis, by | The tensor moved toward higher indices, with zeros behind it |
/// | Expect | words, their last size, another | | The words; it is an error if the sizes differ |
///
/// `Check` and `Print`, of ops/effects.h, have this domain too.
inline constexpr std::string_view domain = "clew.quant";

/// A node from a file has a version, and so is never taken for one of these.
inline bool is_operator(const ir::Node& node) { return node.domain == domain && node.version == 0; }

/// Throws if the shapes do not fit.
Type result_type(const ir::Node& node);

}  // namespace clew::quant
