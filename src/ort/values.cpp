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

// ONNX Runtime numbers the element types as ONNX does, but has float8e8m0 last, and only in newer releases.
ONNXTensorElementDataType element_of(DType dtype) {
  if (dtype == DType::float8e8m0) fail("ONNX Runtime has no {} tensors", name_of(dtype));
  return static_cast<ONNXTensorElementDataType>(static_cast<int>(dtype) - (dtype > DType::float8e8m0));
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

Array borrow_elements(const Library& library, const OrtValue* value, ONNXTensorElementDataType element, Sizes shape) {
  const DType dtype = dtype_of(element);
  if (dtype == DType::string) return to_strings(library, value, shape);
  void* data = nullptr;
  library.check(library.api->GetTensorMutableData(const_cast<OrtValue*>(value), &data));
  return Array::borrow(dtype, shape, data);
}

bool has_value(const Library& library, const OrtValue* optional) {
  int is_present = 0;
  if (optional) library.check(library.api->HasValue(optional, &is_present));
  return is_present != 0;
}

ONNXType kind_of(const Library& library, const OrtValue* value) {
  ONNXType kind{};
  library.check(library.api->GetValueType(value, &kind));
  return kind;
}

/// A sequence or a map.
Datum to_container(const Library& library, const OrtValue* value, Type expected, std::span<const Datum> inputs) {
  const OrtApi& api = *library.api;
  size_t count = 0;
  library.check(api.GetValueCount(value, &count));
  std::vector<Datum> items;
  for (int i = 0; std::cmp_less(i, count); ++i) {
    auto item = library.make(api.ReleaseValue, api.GetValue, value, i, library.allocator);
    items.push_back(to_datum(library, std::move(item), {}, inputs));
  }
  if (kind_of(library, value) == ONNX_TYPE_MAP) return Datum::map(items[0].array(), items[1].array());
  const Type held = without_shapes(items.empty() ? expected.element() : items[0].type());
  return Datum::sequence(held, std::move(items));
}

}  // namespace

DType dtype_of(ONNXTensorElementDataType element) {
  constexpr int last = static_cast<int>(DType::int2);
  const int number = element;
  if (number >= last) return number == last ? DType::float8e8m0 : DType::undefined;
  return static_cast<DType>(number + (number >= static_cast<int>(DType::float8e8m0)));
}

void fill(const Library& library, OrtValue* tensor, const Array& array) {
  const OrtApi& api = *library.api;
  if (array.dtype() != DType::string) {
    void* data = nullptr;
    library.check(api.GetTensorMutableData(tensor, &data));
    std::ranges::copy_n(static_cast<const char*>(array.data()), static_cast<ptrdiff_t>(array.bytes()),
                        static_cast<char*>(data));
    return;
  }
  for (size_t i = 0; const std::string& text : array.as<std::string>()) {
    char* buffer = nullptr;
    library.check(api.GetResizedStringTensorElementBuffer(tensor, i++, text.size(), &buffer));
    std::ranges::copy(text, buffer);
  }
}

Owned<OrtValue> copy_to_value(const Library& library, const Array& array) {
  const OrtApi& api = *library.api;
  auto value = library.make(api.ReleaseValue, api.CreateTensorAsOrtValue, library.allocator, array.shape().data(),
                            array.rank(), element_of(array.dtype()));
  fill(library, value.get(), array);
  return value;
}

Array borrow_array(const Library& library, const OrtValue* value) {
  const OrtApi& api = *library.api;
  ONNXTensorElementDataType element{};
  size_t rank = 0;
  // This way allocates nothing.
  if (library.api_version >= 24) {
    const int64_t* sizes = nullptr;
    library.check(api.GetTensorElementTypeAndShapeDataReference(value, &element, &sizes, &rank));
    return borrow_elements(library, value, element, {sizes, rank});
  }
  const auto info = library.make(api.ReleaseTensorTypeAndShapeInfo, api.GetTensorTypeAndShape, value);
  library.check(api.GetTensorElementType(info.get(), &element));
  library.check(api.GetDimensionsCount(info.get(), &rank));
  if (rank > max_rank) fail("a result has {} axes, but the limit is {}", rank, max_rank);
  std::array<int64_t, max_rank> sizes;
  library.check(api.GetDimensions(info.get(), sizes.data(), rank));
  return borrow_elements(library, value, element, {sizes.data(), rank});
}

Datum borrow_datum(const Library& library, const OrtValue* value, Type expected) {
  if (expected.kind() == Type::Kind::optional) {
    const Type element = without_shapes(expected.element());
    return Datum::optional(element, has_value(library, value) ? borrow_datum(library, value, element) : Datum());
  }
  if (expected.is_tensor() || kind_of(library, value) == ONNX_TYPE_TENSOR) return borrow_array(library, value);
  return to_container(library, value, expected, {});
}

Owned<OrtValue> to_value(const Library& library, const Array& array) {
  if (array.dtype() == DType::string) return copy_to_value(library, array);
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
  if (expected.kind() == Type::Kind::optional) {
    const Type element = without_shapes(expected.element());
    const bool is_present = has_value(library, value.get());
    return Datum::optional(element, is_present ? to_datum(library, std::move(value), element, inputs) : Datum());
  }
  if (expected.is_tensor() || kind_of(library, value.get()) == ONNX_TYPE_TENSOR)
    return to_array(library, std::move(value), inputs);
  return to_container(library, value.get(), expected, inputs);
}

}  // namespace clew::ort
