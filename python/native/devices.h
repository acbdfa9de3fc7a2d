// Tensors in a GPU's memory, to and from any library that has DLPack.
#pragma once

#include <optional>

#include "bindings.h"

namespace clew::python {

/// Empty unless the object is a tensor on a GPU.
std::optional<DeviceArray> to_device_array(nb::handle object);

}  // namespace clew::python
