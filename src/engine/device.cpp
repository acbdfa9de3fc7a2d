#include "clew/device.h"

#include "native/runtime/gpu/process.h"

namespace clew {

std::string device_name(Device device) { return native::driver_for(device).device; }

DeviceArray copy_to_device(const Array& array, Device device) {
  DeviceArray copy = native::allocate_on(device, array.dtype(), array.shape());
  native::upload(array, copy);
  return copy;
}

Array copy_to_host(const DeviceArray& array) { return native::download(array); }

}  // namespace clew
