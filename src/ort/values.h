// Data to and from ONNX Runtime's values.
#pragma once

#include <span>

#include "clew/array.h"
#include "ort/library.h"

namespace clew::ort {

/// Numbers are not copied, so the array must outlive the value.
Owned<OrtValue> to_value(const Library& library, const Array& array);
/// An optional is passed as its item, and an empty one as null.
Owned<OrtValue> to_value(const Library& library, const Datum& datum);

/// Of a tensor that outlives the array.
Array borrow_array(const Library& library, const OrtValue* value);

/// `expected` says what an optional or an empty sequence holds. A large tensor keeps the value's memory, unless that
/// is the memory of one of the call's `inputs`.
Datum to_datum(const Library& library, Owned<OrtValue> value, Type expected, std::span<const Datum> inputs);

}  // namespace clew::ort
