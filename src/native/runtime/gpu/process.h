// This process's connections to GPUs, and tensors in their memory.
#pragma once

#include "clew/device.h"
#include "native/runtime/gpu/gpu.h"

namespace clew::native {

/// Opens it on first use. Throws if there is no driver or no device.
clew_driver& driver_for(Device device);

std::shared_ptr<clew_kernels> load_kernels(const clew_model& model);

DeviceArray allocate_on(Device device, DType type, Sizes shape);
/// Both have the same type and shape.
void upload(const Array& from, const DeviceArray& to);
Array download(const DeviceArray& array);

/// With a copy in place of each that is on this device. One that is on another is left for a check to refuse.
std::vector<Datum> on_the_host(std::span<const Datum> inputs, Device device);
/// As `make_room`, for an output that holds a `DeviceArray`. Gives its memory.
void* place_on_device(Datum& output, Device device, DType type, Sizes shape, std::span<const Datum> inputs);

}  // namespace clew::native
