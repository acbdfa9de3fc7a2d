// Arrays to and from NumPy, and from any library that has DLPack.
#pragma once

#include "bindings.h"
#include "clew/array.h"

namespace clew::python {

void import_numpy();
bool is_numpy(nb::handle object);

/// Borrows dense memory, and sets `owner` to what must outlive the array. Only Python's own numbers and lists of them
/// are converted to `wanted`, which may be undefined.
Array to_array(nb::handle object, DType wanted, nb::object& owner);

/// It may be written to. A large one takes the array's memory, if nothing else shares that.
nb::object to_numpy(Array array);
/// Bytes that are not UTF-8 become escapes.
nb::object to_text(const std::string& text);
/// The elements of an array of rank 1, as Python's numbers or strings.
nb::list to_list(const Array& array);

}  // namespace clew::python
