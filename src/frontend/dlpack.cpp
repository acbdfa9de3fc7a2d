// Sharing tensors with other libraries through DLPack.
#include <dlpack/dlpack.h>

#include <algorithm>
#include <cstring>

#include "clew/files.h"
#include "frontend/location.h"

namespace clew {
namespace {

/// Nothing for strings, and for elements that share a byte.
std::optional<DLDataType> dlpack_type(DType dtype) {
  if (bits_of(dtype) < 8 || dtype == DType::string) return std::nullopt;
  const auto code = [&] {
    switch (dtype) {
      case DType::boolean: return kDLBool;
      case DType::bfloat16: return kDLBfloat;
      case DType::complex64:
      case DType::complex128: return kDLComplex;
      case DType::float8e4m3fn: return kDLFloat8_e4m3fn;
      case DType::float8e4m3fnuz: return kDLFloat8_e4m3fnuz;
      case DType::float8e5m2: return kDLFloat8_e5m2;
      case DType::float8e5m2fnuz: return kDLFloat8_e5m2fnuz;
      case DType::float8e8m0: return kDLFloat8_e8m0fnu;
      default: return is_real(dtype) ? kDLFloat : is_signed(dtype) ? kDLInt : kDLUInt;
    }
  };
  return DLDataType{static_cast<uint8_t>(code()), static_cast<uint8_t>(bits_of(dtype)), 1};
}

DType dtype_from(DLDataType type) {
  for (int number = 1; number <= static_cast<int>(DType::int2); ++number) {
    const std::optional<DLDataType> known = dlpack_type(static_cast<DType>(number));
    if (known && known->code == type.code && known->bits == type.bits && type.lanes == 1)
      return static_cast<DType>(number);
  }
  fail("DLPack's type of code {}, {} bits and {} lanes has no tensor element", type.code, type.bits, type.lanes);
}

Shape dense_strides(Sizes shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

char* gather(const char* source, Sizes shape, const int64_t* strides, int64_t width, char* target) {
  if (shape.empty()) return std::copy_n(source, width, target);
  for (int64_t i = 0; i < shape[0]; ++i)
    target = gather(source + i * *strides * width, shape.subspan(1), strides + 1, width, target);
  return target;
}

Sizes shape_of(const DLTensor& tensor) {
  if (tensor.ndim < 0) fail("the DLPack tensor has {} axes", tensor.ndim);
  return {tensor.shape, static_cast<size_t>(tensor.ndim)};
}

bool is_dense_and_aligned(const DLTensor& tensor) {
  const Sizes shape = shape_of(tensor);
  const Shape dense = dense_strides(shape);
  bool is_so = (reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset) % (tensor.dtype.bits / 8) == 0;
  for (size_t axis = 0; tensor.strides && axis < shape.size(); ++axis)
    is_so &= shape[axis] == 1 || tensor.strides[axis] == dense[axis];
  return is_so;
}

Value tensor_from(const DLTensor& tensor, std::shared_ptr<const void> owner) {
  if (tensor.device.device_type != kDLCPU && tensor.device.device_type != kDLCUDAHost) {
    fail("the DLPack tensor is on device type {}; copy it to the host first, or take it as a DeviceArray",
         static_cast<int>(tensor.device.device_type));
  }
  const Sizes shape = shape_of(tensor);
  const DType dtype = dtype_from(tensor.dtype);
  if (Array::bytes_for(dtype, shape) == 0) return Value(Array::allocate(dtype, shape));
  const char* data = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  if (is_dense_and_aligned(tensor)) return Value(Array::borrow(dtype, shape, data, std::move(owner)));
  const Shape dense = dense_strides(shape);
  Array copy = Array::allocate(dtype, shape);
  gather(data, shape, tensor.strides ? tensor.strides : dense.data(), bits_of(dtype) / 8,
         static_cast<char*>(copy.mutable_data()));
  return Value(std::move(copy));
}

DeviceArray device_array_from(const DLTensor& tensor, std::shared_ptr<const void> owner) {
  const auto [kind, number] = tensor.device;
  if (kind != kDLCUDA && kind != kDLCUDAManaged && kind != kDLOpenCL)
    fail("the DLPack tensor is on device type {}, which is neither CUDA's nor OpenCL's", static_cast<int>(kind));
  if (number != 0) fail("the DLPack tensor is on device {}, and Clew uses the first", number);
  const Sizes shape = shape_of(tensor);
  const DType dtype = dtype_from(tensor.dtype);
  // OpenCL's memory is a handle, to which no offset can be added.
  if (Array::bytes_for(dtype, shape) > 0 &&
      (!is_dense_and_aligned(tensor) || (kind == kDLOpenCL && tensor.byte_offset != 0)))
    fail("a tensor on a GPU must be dense and row-major; make a contiguous copy of it");
  return {kind == kDLOpenCL ? Device::opencl : Device::cuda,
          dtype,
          {shape.begin(), shape.end()},
          static_cast<char*>(tensor.data) + tensor.byte_offset,
          std::move(owner)};
}

template <class Managed>
std::shared_ptr<Managed> own(Managed* managed) {
  if (!managed) fail("the DLPack tensor is null");
  return {managed, [](Managed* self) {
            if (self->deleter) self->deleter(self);
          }};
}

std::shared_ptr<DLManagedTensorVersioned> own_if_known(DLManagedTensorVersioned* tensor) {
  auto owner = own(tensor);
  if (tensor->version.major != DLPACK_MAJOR_VERSION) fail("DLPack version {} is not known", tensor->version.major);
  return owner;
}

struct Exported {
  /// Keeps the elements alive.
  Datum datum;
  Shape shape, strides;
  DLManagedTensorVersioned managed{.dl_tensor = {.device = {kDLCPU, 0}}};
};

DLManagedTensorVersioned* share(Datum datum, const void* data, DLDeviceType device, DLDataType type, Sizes shape) {
  auto* exported = new Exported{std::move(datum), {shape.begin(), shape.end()}, dense_strides(shape)};
  exported->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = exported,
      .deleter = [](DLManagedTensorVersioned* self) { delete static_cast<Exported*>(self->manager_ctx); },
      .flags = device == kDLCPU ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = {.data = const_cast<void*>(data),
                    .device = {device, 0},
                    .ndim = static_cast<int32_t>(shape.size()),
                    .dtype = type,
                    .shape = exported->shape.data(),
                    .strides = exported->strides.data()}};
  return &exported->managed;
}

}  // namespace

DLManagedTensorVersioned* to_dlpack(const AnyTensor& tensor, Location where) {
  const Array& array = tensor.array(where);
  const std::optional<DLDataType> type = dlpack_type(array.dtype());
  if (!type) frontend::fail_at(where, "{} elements cannot be shared through DLPack", name_of(array.dtype()));
  return share(array, array.data(), kDLCPU, *type, array.shape());
}

DLManagedTensorVersioned* to_dlpack(const DeviceArray& array) {
  const std::optional<DLDataType> type = dlpack_type(array.dtype);
  if (!type) fail("{} elements cannot be shared through DLPack", name_of(array.dtype));
  return share(array, array.data, array.device == Device::cuda ? kDLCUDA : kDLOpenCL, *type, array.shape);
}

DeviceArray device_array_from_dlpack(DLManagedTensorVersioned* tensor) {
  const auto owner = own_if_known(tensor);
  return device_array_from(tensor->dl_tensor, owner);
}

DeviceArray device_array_from_dlpack(DLManagedTensor* tensor) {
  const auto owner = own(tensor);
  return device_array_from(tensor->dl_tensor, owner);
}

Value from_dlpack(DLManagedTensorVersioned* tensor) {
  const auto owner = own_if_known(tensor);
  return tensor_from(tensor->dl_tensor, owner);
}

Value from_dlpack(DLManagedTensor* tensor) {
  const auto owner = own(tensor);
  return tensor_from(tensor->dl_tensor, owner);
}

}  // namespace clew
