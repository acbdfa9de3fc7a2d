#include "native/runtime/gpu/process.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "native/runtime/workspace.h"
#include "os/locks.h"
#include "types/fail.h"

namespace clew::native {
namespace {

static_assert(static_cast<int>(Device::cuda) == CLEW_CUDA && static_cast<int>(Device::opencl) == CLEW_OPENCL);

/// Runs a step of the runtime that belongs to no call, and throws its failure.
template <class Step>
auto checked(const Step& step) {
  Workspace workspace;
  if (!clew_prepare(&workspace, 0, CLEW_GPU_TEXT_BYTES)) throw std::bad_alloc();
  const auto result = step(&workspace);
  if (!result) throw Error(workspace.message);
  return result;
}

template <class Enqueue>
void copy_now(Device device, const Enqueue& enqueue) {
  clew_driver* driver = &driver_for(device);
  void* queue = nullptr;
  int error = driver->open_queue(driver, &queue, false);
  if (error == 0) {
    error = enqueue(driver, queue);
    if (error == 0) error = driver->finish(driver, queue, nullptr, nullptr);
    driver->close_queue(driver, queue);
  }
  checked([&](clew_workspace* w) { return clew_driver_did(w, driver, "copy a tensor", error); });
}

}  // namespace

clew_driver& driver_for(Device device) {
  if (device != Device::cuda && device != Device::opencl) fail("the device must be cuda or opencl");
  static os::Mutex mutex;
  static std::array<clew_driver*, 2> drivers;
  const std::scoped_lock lock(mutex);
  clew_driver*& driver = drivers[device == Device::cuda ? 0 : 1];
  if (!driver) driver = checked(device == Device::cuda ? clew_open_cuda : clew_open_opencl);
  return *driver;
}

std::shared_ptr<clew_kernels> load_kernels(const clew_model& model) {
  clew_driver& driver = driver_for(static_cast<Device>(model.gpu_code->device));
  return {checked([&](clew_workspace* w) { return clew_load_kernels(w, &driver, &model); }), clew_unload_kernels};
}

DeviceArray allocate_on(Device device, DType type, Sizes shape) {
  if (type == DType::string) fail("strings cannot be in a device's memory");
  clew_driver* driver = &driver_for(device);
  const auto bytes = static_cast<int64_t>(Array::bytes_for(type, shape));
  void* memory = nullptr;
  checked([&](clew_workspace* w) { return clew_allocate_on_device(w, driver, bytes, &memory); });
  std::shared_ptr<void> owner(memory, [driver](void* own) { driver->release(driver, own); });
  return {device, type, {shape.begin(), shape.end()}, memory, std::move(owner)};
}

void upload(const Array& from, const DeviceArray& to) {
  if (from.bytes() == 0) return;
  copy_now(to.device, [&](clew_driver* driver, void* queue) {
    return driver->upload(driver, queue, to.data, from.data(), static_cast<int64_t>(from.bytes()));
  });
}

Array download(const DeviceArray& array) {
  if (array.dtype == DType::string) fail("strings cannot be in a device's memory");
  Array copy = Array::allocate(array.dtype, array.shape);
  if (copy.bytes() == 0) return copy;
  copy_now(array.device, [&](clew_driver* driver, void* queue) {
    return driver->download(driver, queue, copy.mutable_data(), array.data, static_cast<int64_t>(copy.bytes()));
  });
  return copy;
}

std::vector<Datum> on_the_host(std::span<const Datum> inputs, Device device) {
  std::vector<Datum> all(inputs.begin(), inputs.end());
  for (Datum& input : all) {
    if (const DeviceArray* array = input.device_array(); array && device != Device::cpu && array->device == device)
      input = download(*array);
  }
  return all;
}

void* place_on_device(Datum& output, Device device, DType type, Sizes shape, std::span<const Datum> inputs) {
  const DeviceArray& old = *output.device_array();
  const auto overlaps = [&](const Datum& input) {
    const DeviceArray* other = input.device_array();
    // OpenCL's memory is a handle, and no address.
    const auto bytes = [&](const DeviceArray& x) {
      return device == Device::cuda ? Array::bytes_for(x.dtype, x.shape) : 1;
    };
    return other && clew_overlap(old.data, bytes(old), other->data, bytes(*other));
  };
  const bool serves = old.data && old.device == device && old.dtype == type && std::ranges::equal(old.shape, shape) &&
                      output.has_device_array_alone() && std::ranges::none_of(inputs, overlaps);
  if (!serves) output = allocate_on(device, type, shape);
  return output.device_array()->data;
}

}  // namespace clew::native
