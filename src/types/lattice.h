// Types as partial knowledge about a value: weakening and combining it.
#pragma once

#include "clew/type.h"

namespace clew {

/// The type without ranks and sizes.
Type without_shapes(Type type);

/// The type with its named sizes made unknown.
Type without_size_names(Type type);

/// Whether one value could have both types, shapes aside. An unknown type agrees with any.
bool agree_but_for_shapes(Type a, Type b);

/// What is known of a value that has type `a` or type `b`.
Type either(Type a, Type b);

/// `known`, with its gaps filled from `hint` as far as the two do not contradict each other.
Type refined(Type known, Type hint);

}  // namespace clew
