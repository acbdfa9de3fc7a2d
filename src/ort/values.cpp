#include "ort/values.h"

#include <algorithm>
#include <array>
#include <vector>

#include "os/locks.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::ort {
namespace {

/// Copying this much costs less than sharing it.
constexpr size_t most_bytes_copied = 1024;

// ONNX Runtime numbers the element types as ONNX does, but skips float8e8m0.
ONNXTensorElementDataType element_of(DType dtype) {
  if (dtype == DType::float8e8m0) fail("ONNX Runtime has no {} tensors", name_of(dtype));
  return static_cast<ONNXTensorElementDataType>(static_cast<int>(dtype) - (dtype > DType::float8e8m0));
}

DType dtype_of(ONNXTensorElementDataType element) {
  return static_cast<DType>(element + (element >= static_cast<int>(DType::float8e8m0)));
}

Owned<OrtValue> strings_to_value(const Library& library, const Array& array) {
  const OrtApi& api = *library.api;
  auto value = library.make(api.ReleaseValue, api.CreateTensorAsOrtValue, library.allocator, array.shape().data(),
                            array.rank(), ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);
  size_t i = 0;
  for (const std::string& text : array.as<std::string>()) {
    char* buffer = nullptr;
    library.check(api.GetResizedStringTensorElementBuffer(value.get(), i++, text.size(), &buffer));
    std::ranges::copy(text, buffer);
  }
  return value;
}

Array to_strings(const Library& library, const OrtValue* value, Sizes shape) {
  Array array = Array::allocate(DType::string, shape);
  auto* texts = static_cast<std::string*>(array.mutable_data());
  for (int64_t i = 0; i < array.size(); ++i) {
    size_t length = 0;
    library.check(library.api->GetStringTensorElementLength(value, i, &length));
    texts[i].resize(length);
    library.check(library.api->GetStringTensorElement(value, length, i, texts[i].data()));
  }
  return array;
}

bool lies_in(const void* data, std::span<const Datum> inputs) {
  return std::ranges::any_of(inputs, [&](const Datum& input) {
    return input.is_tensor() ? input.array().data() == data : lies_in(data, input.items());
  });
}

Array to_array(const Library& library, Owned<OrtValue> value, std::span<const Datum> inputs) {
  Array array = borrow_array(library, value.get());
  if (!array.is_borrowed()) return array;
  if (array.bytes() <= most_bytes_copied || lies_in(array.data(), inputs)) return array.snapshot();
  // Freeing it locks the session's allocator, perhaps long after the call.
  const auto release = [&api = *library.api](OrtValue* unused) {
    const os::Busy busy;
    api.ReleaseValue(unused);
  };
  return Array::adopt(array.dtype(), array.shape(), const_cast<void*>(array.data()),
                      std::shared_ptr<OrtValue>(value.release(), release));
}

}  // namespace

Array borrow_array(const Library& library, const OrtValue* value) {
  const OrtApi& api = *library.api;
  const auto info = library.make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value);
  ONNXTensorElementDataType element{};
  size_t rank = 0;
  library.check(api.GetTensorElementType(info.get(), &element));
  library.check(api.GetDimensionsCount(info.get(), &rank));
  if (rank > max_rank) fail("a result has {} axes, but the limit is {}", rank, max_rank);
  std::array<int64_t, max_rank> sizes;
  library.check(api.GetDimensions(info.get(), sizes.data(), rank));
  const Sizes shape(sizes.data(), rank);
  const DType dtype = dtype_of(element);
  if (dtype == DType::string) return to_strings(library, value, shape);
  void* data = nullptr;
  library.check(api.GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  return Array::borrow(dtype, shape, data);
}

Owned<OrtValue> to_value(const Library& library, const Array& array) {
  if (array.dtype() == DType::string) return strings_to_value(library, array);
  const OrtApi& api = *library.api;
  return library.make(api.ReleaseValue, api.CreateTensorWithDataAsOrtValue, library.host_memory,
                      const_cast<void*>(array.data()), array.bytes(), array.shape().data(), array.rank(),
                      element_of(array.dtype()));
}

Owned<OrtValue> to_value(const Library& library, const Datum& datum) {
  if (datum.is_tensor()) return to_value(library, datum.array());
  const OrtApi& api = *library.api;
  const Type::Kind kind = datum.type().kind();
  if (kind == Type::Kind::optional) {
    return datum.items().empty() ? Owned<OrtValue>(nullptr, api.ReleaseValue) : to_value(library, datum.items()[0]);
  }
  std::vector<Owned<OrtValue>> items;
  std::vector<const OrtValue*> pointers;
  for (const Datum& item : datum.items()) pointers.push_back(items.emplace_back(to_value(library, item)).get());
  return library.make(api.ReleaseValue, api.CreateValue, pointers.data(), pointers.size(),
                      kind == Type::Kind::map ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE);
}

Datum to_datum(const Library& library, Owned<OrtValue> value, Type expected, std::span<const Datum> inputs) {
  const OrtApi& api = *library.api;
  if (expected.is_tensor()) return to_array(library, std::move(value), inputs);
  const Type element = without_shapes(expected.element());
  if (expected.kind() == Type::Kind::optional) {
    int has_value = 0;
    library.check(api.HasValue(value.get(), &has_value));
    return Datum::optional(element, has_value ? to_datum(library, std::move(value), element, inputs) : Datum());
  }
  ONNXType kind{};
  library.check(api.GetValueType(value.get(), &kind));
  if (kind == ONNX_TYPE_TENSOR) return to_array(library, std::move(value), inputs);
  size_t count = 0;
  library.check(api.GetValueCount(value.get(), &count));
  std::vector<Datum> items;
  for (int i = 0; std::cmp_less(i, count); ++i) {
    auto item = library.make(api.ReleaseValue, api.GetValue, value.get(), i, library.allocator);
    items.push_back(to_datum(library, std::move(item), {}, inputs));
  }
  if (kind == ONNX_TYPE_MAP) return Datum::map(items[0].array(), items[1].array());
  const Type held = items.empty() ? element : without_shapes(items[0].type());
  return Datum::sequence(held, std::move(items));
}

}  // namespace clew::ort
