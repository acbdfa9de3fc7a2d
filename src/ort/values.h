// Data to and from ONNX Runtime's values.
#pragma once

#include <span>

#include "clew/array.h"
#include "ort/library.h"

namespace clew::ort {

/// Undefined for one that Clew lacks.
DType dtype_of(ONNXTensorElementDataType element);

/// Copies the elements into a tensor of the same type and shape.
void fill(const Library& library, OrtValue* tensor, const Array& array);

Owned<OrtValue> copy_to_value(const Library& library, const Array& array);
/// Numbers are not copied, so the array must outlive the value.
Owned<OrtValue> to_value(const Library& library, const Array& array);
/// An optional is passed as its item, and an empty one as null.
Owned<OrtValue> to_value(const Library& library, const Datum& datum);

/// Of a tensor that outlives the array.
Array borrow_array(const Library& library, const OrtValue* value);
/// The same for any value. A sequence or a map is copied, and null is an empty optional.
Datum borrow_datum(const Library& library, const OrtValue* value, Type expected);

/// `expected` says what an optional or an empty sequence holds. A large tensor keeps the value's memory, unless that
/// is the memory of one of the call's `inputs`.
Datum to_datum(const Library& library, Owned<OrtValue> value, Type expected, std::span<const Datum> inputs);

}  // namespace clew::ort
