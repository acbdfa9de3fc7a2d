// GPUs, and tensors in their memory.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "clew/array.h"

namespace clew {

enum class Device : uint8_t { cpu, cuda, opencl };

/// A dense row-major tensor in a GPU's memory, which copies of it share. As a `Datum`, a model that is compiled for
/// that device takes it as an input, and gives one for each output that already holds one, even an empty one.
struct DeviceArray {
  Device device = Device::cpu;
  DType dtype{};
  std::vector<int64_t> shape;
  /// An address in CUDA's primary context, or a `cl_mem` of Clew's own context.
  void* data = nullptr;
  /// Keeps the memory alive. Null if the program does that itself.
  std::shared_ptr<const void> owner;
};

/// Throws if there is no driver or no device, as the next two do.
CLEW_API std::string device_name(Device device);
CLEW_API DeviceArray copy_to_device(const Array& array, Device device);
CLEW_API Array copy_to_host(const DeviceArray& array);

}  // namespace clew
