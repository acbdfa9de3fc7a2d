// What code takes the open sizes of an input to be.
#pragma once

#include "native/lower/builder.h"

namespace clew::native {

/// A symbol for each, with a likely value. Of a shape that is not declared, only the sizes of 1 are built in.
Exprs sizes_of_input(Type type, bool is_declared, Sizes most);

/// Whether the first axis of a declared input is open, and likely to be a batch.
bool has_open_batch(Type type);

/// Builds in those that would make general code slow: a batch of one, if that is asked for, and a tiny last axis of a
/// large tensor, such as one of three coordinates.
void build_in_small_sizes(Builder& b, Type type, const Guessing& guessing, Exprs& sizes);

}  // namespace clew::native
