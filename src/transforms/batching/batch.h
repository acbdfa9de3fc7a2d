// vmap: a function of one item becomes a function of many.
#pragma once

#include "transforms/batching/rules.h"

namespace clew::transforms {

/// Whether each item draws its own random numbers.
enum class Draws : uint8_t { own, shared };

/// Writes the function for `count` items into the current graph. Values around it are shared. It may change `function`
/// in ways that keep its meaning.
Mappeds batch(ir::Graph& function, const Mappeds& arguments, Term count, Draws draws);

}  // namespace clew::transforms
