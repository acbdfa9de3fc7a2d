#include "ops/libonnx/protos.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstring>

#include "ops/registry.h"
#include "types/fail.h"

namespace clew::ops {
namespace {

using onnx::AttributeProto;

/// Each level of regions is three of messages. Protobuf's own limit would stop at 33 nested Ifs.
constexpr int most_message_depth = 1000;

/// Each number holds one element, or one part of a complex one, or a byte of packed ones, in its low bytes.
template <class Number>
Array from_numbers(const onnx::TensorProto& proto, const google::protobuf::RepeatedField<Number>& numbers) {
  const DType dtype = dtype_numbered(proto.data_type());
  const size_t width = std::clamp<size_t>(bits_of(dtype) / 8, 1, sizeof(Number));
  const size_t count = Array::bytes_for(dtype, proto.dims()) / width;
  if (std::cmp_not_equal(numbers.size(), count)) {
    fail("the tensor '{}' needs {} values, but has {}", proto.name(), count, numbers.size());
  }
  Array array = Array::allocate(dtype, proto.dims());
  auto* out = static_cast<char*>(array.mutable_data());
  for (size_t i = 0; i < count; ++i) {
    const Number number = dtype == DType::boolean ? numbers[i] != 0 : numbers[i];
    std::memcpy(out + i * width, &number, width);
  }
  return array;
}

Array from_strings(const onnx::TensorProto& proto) {
  const size_t count = Array::bytes_for(DType::uint8, proto.dims());
  if (std::cmp_not_equal(proto.string_data_size(), count)) {
    fail("the tensor '{}' needs {} strings, but has {}", proto.name(), count, proto.string_data_size());
  }
  Array array = Array::allocate(DType::string, proto.dims());
  std::ranges::copy(proto.string_data(), static_cast<std::string*>(array.mutable_data()));
  return array;
}

struct AttributeWriter {
  AttributeProto& proto;

  AttributeProto::AttributeType operator()(int64_t value) const {
    proto.set_i(value);
    return AttributeProto::INT;
  }
  AttributeProto::AttributeType operator()(float value) const {
    proto.set_f(value);
    return AttributeProto::FLOAT;
  }
  AttributeProto::AttributeType operator()(const std::string& value) const {
    proto.set_s(value);
    return AttributeProto::STRING;
  }
  AttributeProto::AttributeType operator()(const Array& value) const {
    to_proto(value, *proto.mutable_t());
    return AttributeProto::TENSOR;
  }
  AttributeProto::AttributeType operator()(Type value) const {
    to_proto(value, *proto.mutable_tp());
    return AttributeProto::TYPE_PROTO;
  }
  AttributeProto::AttributeType operator()(const std::vector<int64_t>& values) const {
    proto.mutable_ints()->Add(values.begin(), values.end());
    return AttributeProto::INTS;
  }
  AttributeProto::AttributeType operator()(const std::vector<float>& values) const {
    proto.mutable_floats()->Add(values.begin(), values.end());
    return AttributeProto::FLOATS;
  }
  AttributeProto::AttributeType operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) proto.add_strings(value);
    return AttributeProto::STRINGS;
  }
  AttributeProto::AttributeType operator()(const std::vector<Array>& values) const {
    for (const Array& value : values) to_proto(value, *proto.add_tensors());
    return AttributeProto::TENSORS;
  }
};

}  // namespace

DType dtype_numbered(int number) {
  if (number <= 0 || number > static_cast<int>(DType::int2)) fail("{} is not the number of an element type", number);
  return static_cast<DType>(number);
}

Type from_proto(const onnx::TypeProto& proto) {
  switch (proto.value_case()) {
    case onnx::TypeProto::kTensorType: break;
    case onnx::TypeProto::kSequenceType: return Type::sequence(from_proto(proto.sequence_type().elem_type()));
    case onnx::TypeProto::kOptionalType: return Type::optional(from_proto(proto.optional_type().elem_type()));
    case onnx::TypeProto::kMapType:
      return Type::map(dtype_numbered(proto.map_type().key_type()), from_proto(proto.map_type().value_type()));
    default: return {};
  }
  const auto& tensor = proto.tensor_type();
  if (tensor.elem_type() == 0) return {};
  const DType dtype = dtype_numbered(tensor.elem_type());
  if (!tensor.has_shape()) return Type::tensor(dtype);
  if (std::cmp_greater(tensor.shape().dim_size(), max_rank)) {
    fail("a tensor has {} axes, but the limit is {}", tensor.shape().dim_size(), max_rank);
  }
  std::vector<Dim> dims;
  dims.reserve(tensor.shape().dim_size());
  for (const auto& dim : tensor.shape().dim()) {
    // Some writers spell an unknown size as -1 or "?".
    if (dim.has_dim_value()) {
      dims.emplace_back(std::max<int64_t>(dim.dim_value(), -1));
    } else {
      dims.emplace_back(dim.dim_param() == "?" ? "" : dim.dim_param());
    }
  }
  return Type::tensor(dtype, std::move(dims));
}

void to_proto(Type type, onnx::TypeProto& proto) {
  switch (type.kind()) {
    case Type::Kind::unknown: return;
    case Type::Kind::sequence: return to_proto(type.element(), *proto.mutable_sequence_type()->mutable_elem_type());
    case Type::Kind::optional: return to_proto(type.element(), *proto.mutable_optional_type()->mutable_elem_type());
    case Type::Kind::map:
      proto.mutable_map_type()->set_key_type(static_cast<int>(type.key()));
      return to_proto(type.element(), *proto.mutable_map_type()->mutable_value_type());
    default: break;
  }
  if (type.dtype() == DType::undefined) fail("ONNX has no type {}", type.str());
  auto& tensor = *proto.mutable_tensor_type();
  tensor.set_elem_type(static_cast<int>(type.dtype()));
  if (type.is_tensor() && !type.has_rank()) return;
  auto& shape = *tensor.mutable_shape();
  for (const Dim& dim : type.dims()) {
    auto& written = *shape.add_dim();
    if (dim.is_fixed()) written.set_dim_value(dim.size);
    if (!dim.name.empty()) written.set_dim_param(dim.name);
  }
}

Array from_proto(const onnx::TensorProto& proto) {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) fail("the tensor '{}' cannot be external", proto.name());
  const DType dtype = dtype_numbered(proto.data_type());
  if (dtype == DType::string) return from_strings(proto);
  if (proto.has_raw_data()) {
    const size_t bytes = Array::bytes_for(dtype, proto.dims());
    if (proto.raw_data().size() != bytes) {
      fail("the tensor '{}' needs {} bytes, but has {}", proto.name(), bytes, proto.raw_data().size());
    }
    return Array::copy_of(dtype, proto.dims(), proto.raw_data().data());
  }
  switch (dtype) {
    case DType::float32:
    case DType::complex64: return from_numbers(proto, proto.float_data());
    case DType::float64:
    case DType::complex128: return from_numbers(proto, proto.double_data());
    case DType::int64: return from_numbers(proto, proto.int64_data());
    case DType::uint32:
    case DType::uint64: return from_numbers(proto, proto.uint64_data());
    default: return from_numbers(proto, proto.int32_data());
  }
}

void describe(const Array& array, onnx::TensorProto& proto) {
  proto.set_data_type(static_cast<int>(array.dtype()));
  proto.mutable_dims()->Add(array.shape().begin(), array.shape().end());
}

void to_proto(const Array& array, onnx::TensorProto& proto) {
  describe(array, proto);
  if (array.dtype() == DType::string) {
    for (const std::string& text : array.as<std::string>()) proto.add_string_data(text);
  } else {
    proto.set_raw_data(std::string_view(static_cast<const char*>(array.data()), array.bytes()));
  }
}

AttributeValue from_proto(const AttributeProto& proto) {
  switch (proto.type()) {
    case AttributeProto::INT: return proto.i();
    case AttributeProto::FLOAT: return proto.f();
    case AttributeProto::STRING: return proto.s();
    case AttributeProto::TENSOR: return from_proto(proto.t());
    case AttributeProto::TYPE_PROTO: return from_proto(proto.tp());
    case AttributeProto::INTS: return std::vector<int64_t>(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS: return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case AttributeProto::STRINGS: return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case AttributeProto::TENSORS: {
      std::vector<Array> arrays;
      for (const onnx::TensorProto& tensor : proto.tensors()) arrays.push_back(from_proto(tensor));
      return arrays;
    }
    default:
      fail("the attribute '{}' is of the kind {}, which Clew lacks", proto.name(),
           AttributeProto::AttributeType_Name(proto.type()));
  }
}

void to_proto(const AttributeValue& value, AttributeProto& proto) {
  proto.set_type(std::visit(AttributeWriter{proto}, value));
}

Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports, Opsets opsets) {
  for (const auto& import : imports) {
    const std::string domain = canonical_domain(import.domain());
    const bool is_standard = domain.empty() || domain == ml_domain;
    const int newest = is_standard ? newest_opset(domain) : std::numeric_limits<int>::max();
    if (import.version() < 1 || import.version() > newest) {
      fail("it uses opset {} of {}, and Clew knows 1 to {}", import.version(), domain_name(domain), newest);
    }
    opsets[domain] = static_cast<int>(import.version());
  }
  return opsets;
}

bool parse_message(std::string_view bytes, google::protobuf::MessageLite& message) {
  google::protobuf::io::ArrayInputStream source(bytes.data(), static_cast<int>(bytes.size()));
  return parse_message(source, bytes.size(), message);
}

bool parse_message(google::protobuf::io::ZeroCopyInputStream& source, size_t bytes,
                   google::protobuf::MessageLite& message) {
  if (bytes > most_message_bytes) fail("it is larger than 2 GiB, which protobuf cannot read");
  google::protobuf::io::CodedInputStream stream(&source);
  stream.SetRecursionLimit(most_message_depth);
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

size_t written_count(const std::vector<ir::Value*>& values) {
  size_t count = values.size();
  while (count > 0 && !values[count - 1]) --count;
  return count;
}

}  // namespace clew::ops
