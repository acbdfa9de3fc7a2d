// Turning the host's values into what generated code reads, and back.
#pragma once

#include "native/lower/containers.h"

namespace clew::native {

/// Appends each value's parts. False if one does not have its form.
bool take_apart(std::span<const Datum> values, const Forms& forms, std::vector<Datum>& parts);
void put_together(std::span<const Datum> parts, const Forms& forms, std::span<Datum> values);

/// The form of a container that the host has.
Form form_of(const Datum& container);

/// An array of a packed type, from one with a byte for each element. Any other array stays as it is.
Array packed(const Array& array);

}  // namespace clew::native
