// Taking a tensor from another library, by Python's protocol for DLPack.
#pragma once

#include "bindings.h"
#include "clew/files.h"

namespace clew::python {

template <class Managed>
constexpr const char* kCapsuleName = std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

template <class Managed>
Managed* take_from(nb::handle capsule, const char* name_once_used) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName<Managed>));
  if (!managed || PyCapsule_SetName(capsule.ptr(), name_once_used) != 0) throw nb::python_error();
  return managed;
}

/// `take` gets either kind of managed tensor, and then owns it. On CUDA, the maker has the default stream wait for the
/// elements, as Clew's streams wait for that one.
auto through_dlpack(nb::handle object, const auto& take, bool is_on_cuda = false) {
  nb::dict options;
  if (is_on_cuda) options["stream"] = 1;
  nb::object capsule;
  try {
    capsule = object.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0), **options);
  } catch (const nb::python_error& error) {
    // The protocol had no versions at first.
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = object.attr("__dlpack__")(**options);
  }
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName<DLManagedTensor>))
    return take(take_from<DLManagedTensor>(capsule, "used_dltensor"));
  return take(take_from<DLManagedTensorVersioned>(capsule, "used_dltensor_versioned"));
}

}  // namespace clew::python
