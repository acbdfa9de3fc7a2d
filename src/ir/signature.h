// Checking the arguments of a call against a model's declared inputs.
#pragma once

#include <span>
#include <string_view>

#include "clew/array.h"

namespace clew::ir {

/// Whether the datum has the type's kind, element type, rank and fixed sizes.
bool fits(const Datum& datum, Type type);

/// Throws an `Error` that names the input and both types unless the datum fits.
void check_input(std::string_view name, Type type, const Datum& datum);

}  // namespace clew::ir
