#include "devices.h"

#include <dlpack/dlpack.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "capsules.h"
#include "clew/files.h"
#include "threads.h"

namespace clew::python {
namespace {

using namespace nb::literals;

/// A capsule that nobody has taken still has its first name, and frees its tensor.
template <class Managed>
nb::object capsule_of(Managed* managed) {
  const auto release = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kCapsuleName<Managed>) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kCapsuleName<Managed>));
    unused->deleter(unused);
  };
  return checked(PyCapsule_New(managed, kCapsuleName<Managed>, release));
}

std::pair<int, int> place_of(const DeviceArray& array) {
  return {array.device == Device::cuda ? kDLCUDA : kDLOpenCL, 0};
}

/// Calls end with the device idle, so there is no stream to wait for.
nb::object share(const DeviceArray& array, const nb::kwargs& options) {
  const auto is_given = [&](const char* name) { return options.contains(name) && !options[name].is_none(); };
  if (is_given("copy") && nb::cast<bool>(options["copy"]))
    throw nb::buffer_error("a DeviceArray is shared, and not copied");
  if (is_given("dl_device") && !nb::cast(place_of(array)).equal(options["dl_device"]))
    throw nb::buffer_error("use numpy() for a copy on the host");
  DLManagedTensorVersioned* managed = to_dlpack(array);
  if (is_given("max_version") && nb::cast<int>(options["max_version"][0]) >= 1) return capsule_of(managed);
  return capsule_of(new DLManagedTensor{managed->dl_tensor, managed, [](DLManagedTensor* self) {
                                          auto* inner = static_cast<DLManagedTensorVersioned*>(self->manager_ctx);
                                          inner->deleter(inner);
                                          delete self;
                                        }});
}

}  // namespace

std::optional<DeviceArray> to_device_array(nb::handle object) {
  if (is_numpy(object)) return {};
  if (nb::isinstance<DeviceArray>(object)) return nb::cast<DeviceArray>(object);
  if (!nb::hasattr(object, "__dlpack_device__")) return {};
  const auto kind = nb::cast<int>(nb::int_(object.attr("__dlpack_device__")()[0]));
  if (kind == kDLCPU || kind == kDLCUDAHost) return {};
  return through_dlpack(object, [](auto* managed) { return device_array_from_dlpack(managed); }, kind != kDLOpenCL);
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceArray>(module, "DeviceArray", "A tensor in a GPU's memory, which other libraries take by DLPack.")
      .def(
          "__init__",
          [](DeviceArray* self, nb::handle values, const std::string& device) {
            nb::object owner;
            const Array array = to_array(values, DType::undefined, owner);
            new (self) DeviceArray(without_gil([&] { return copy_to_device(array, parse_device(device)); }));
          },
          "values"_a, "device"_a)
      .def_prop_ro("device", [](const DeviceArray& self) { return self.device == Device::cuda ? "cuda" : "opencl"; })
      .def_prop_ro("shape", [](const DeviceArray& self) { return nb::tuple(nb::cast(self.shape)); })
      .def("numpy", [](const DeviceArray& self) { return to_numpy(without_gil([&] { return copy_to_host(self); })); })
      .def("__dlpack__", share)
      .def("__dlpack_device__", place_of);
}

}  // namespace clew::python
