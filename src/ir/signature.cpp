#include "ir/signature.h"

#include <algorithm>

#include "types/fail.h"
#include "types/lattice.h"

namespace clew::ir {

bool fits(const Datum& datum, Type type) {
  if (!datum || datum.device_array()) return false;
  if (!type) return true;
  if (datum.is_tensor()) {
    const auto allows = [](const Dim& dim, int64_t size) { return !dim.is_fixed() || dim.size == size; };
    return type.is_tensor() && type.dtype() == datum.array().dtype() &&
           (!type.has_rank() || std::ranges::equal(type.dims(), datum.array().shape(), allows));
  }
  // The shapes of a container's items are often declared loosely, so they bind nobody.
  return agree_but_for_shapes(datum.type(), type);
}

void check_input(std::string_view name, Type type, const Datum& datum) {
  if (!datum) throw InvalidInput(fmt::format("the input '{}' ({}) was not given and has no default", name, type.str()));
  if (datum.device_array())
    throw InvalidInput(
        fmt::format("the input '{}' is in the memory of a GPU that the model was not compiled for", name));
  if (!fits(datum, type))
    throw InvalidInput(fmt::format("the input '{}' must be {}, but is {}", name, type.str(), datum.type().str()));
}

}  // namespace clew::ir
