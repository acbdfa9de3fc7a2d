// The `.pb` files of ONNX's test cases.
#include <onnx/onnx-data.pb.h>

#include "formats/files.h"
#include "formats/onnx.h"
#include "ops/libonnx/protos.h"
#include "types/fail.h"
#include "types/lattice.h"

namespace clew::formats {
namespace {

Datum datum_of(const onnx::TensorProto& proto, Type /*expected*/) { return ops::from_proto(proto); }
Datum datum_of(const onnx::MapProto& proto, Type expected);
Datum datum_of(const onnx::OptionalProto& proto, Type expected);

Type element_type(Type expected, const Datum& item) {
  return without_shapes(expected.element() ? expected.element() : item.type());
}

Datum datum_of(const onnx::SequenceProto& proto, Type expected) {
  std::vector<Datum> items;
  const auto add = [&](const auto& protos) {
    for (const auto& item : protos) items.push_back(datum_of(item, expected.element()));
  };
  add(proto.tensor_values());
  add(proto.sequence_values());
  add(proto.map_values());
  add(proto.optional_values());
  const Type element = element_type(expected, items.empty() ? Datum() : items[0]);
  return Datum::sequence(element, std::move(items));
}

Datum datum_of(const onnx::OptionalProto& proto, Type expected) {
  Datum item;
  if (proto.has_tensor_value()) item = ops::from_proto(proto.tensor_value());
  if (proto.has_sequence_value()) item = datum_of(proto.sequence_value(), expected.element());
  if (proto.has_map_value()) item = datum_of(proto.map_value(), expected.element());
  return Datum::optional(element_type(expected, item), item);
}

Datum datum_of(const onnx::MapProto& proto, Type expected) {
  const DType key_type = ops::dtype_numbered(proto.key_type());
  const std::vector<std::string> names(proto.string_keys().begin(), proto.string_keys().end());
  const Array keys = key_type == DType::string
                         ? Array::copy_of(key_type, std::array{std::ssize(names)}, names.data())
                         : Array::from_integers(key_type, std::array{int64_t{proto.keys_size()}}, proto.keys());
  // The values are scalars, which together make one tensor of rank 1.
  onnx::TensorProto values;
  values.set_data_type(static_cast<int>(expected.element().dtype()));
  values.add_dims(proto.values().tensor_values_size());
  for (const onnx::TensorProto& item : proto.values().tensor_values()) {
    const Array value = ops::from_proto(item);
    if (value.size() != 1) fail("a map's values must be single elements, not {}", value.type().str());
    values.set_data_type(item.data_type());
    if (value.dtype() == DType::string) {
      values.add_string_data(item.string_data(0));
    } else {
      values.mutable_raw_data()->append(bytes_of(value));
    }
  }
  return Datum::map(keys, ops::from_proto(values));
}

template <class Proto>
Datum parse(std::string_view bytes, Type expected, std::string_view kind) {
  Proto proto;
  if (!ops::parse_message(bytes, proto)) fail("it is truncated, or not an ONNX {}", kind);
  return datum_of(proto, expected);
}

void fill(const Datum& datum, onnx::TensorProto& proto) { ops::to_proto(datum.array(), proto); }

void fill(const Datum& datum, onnx::MapProto& proto) {
  const Array& keys = datum.items()[0].array();
  const Array& values = datum.items()[1].array();
  proto.set_key_type(static_cast<int>(keys.dtype()));
  proto.mutable_values()->set_elem_type(onnx::SequenceProto::TENSOR);
  for (int64_t i = 0; i < keys.size(); ++i) {
    if (keys.dtype() == DType::string) {
      proto.add_string_keys(keys.as<std::string>()[i]);
    } else {
      proto.add_keys(keys.integer_at(i));
    }
    const char* element = static_cast<const char*>(values.data()) + i * bits_of(values.dtype()) / 8;
    ops::to_proto(Array::borrow(values.dtype(), {}, element), *proto.mutable_values()->add_tensor_values());
  }
}

void fill(const Datum& datum, onnx::SequenceProto& proto) {
  const bool holds_maps = datum.type().element().kind() == Type::Kind::map;
  proto.set_elem_type(holds_maps ? onnx::SequenceProto::MAP : onnx::SequenceProto::TENSOR);
  for (const Datum& item : datum.items()) {
    if (!holds_maps && !item.is_tensor()) fail("cannot write {} to a .pb file", datum.type().str());
    holds_maps ? fill(item, *proto.add_map_values()) : fill(item, *proto.add_tensor_values());
  }
}

void fill(const Datum& datum, onnx::OptionalProto& proto) {
  const Type element = datum.type().element();
  if (!element.is_tensor() && element.kind() != Type::Kind::sequence) {
    fail("cannot write {} to a .pb file", datum.type().str());
  }
  proto.set_elem_type(element.is_tensor() ? onnx::OptionalProto::TENSOR : onnx::OptionalProto::SEQUENCE);
  for (const Datum& item : datum.items()) {
    item.is_tensor() ? fill(item, *proto.mutable_tensor_value()) : fill(item, *proto.mutable_sequence_value());
  }
}

template <class Proto>
std::string serialize(const Datum& datum, std::string_view name) {
  Proto proto;
  proto.set_name(name);
  fill(datum, proto);
  if (proto.ByteSizeLong() > ops::most_message_bytes) fail("a .pb file cannot hold more than 2 GiB");
  return proto.SerializeAsString();
}

}  // namespace

Datum read_datum(const std::filesystem::path& path, Type expected) {
  return parse_file(path, [&](const FileBytes& file) {
    switch (expected.kind()) {
      case Type::Kind::sequence: return parse<onnx::SequenceProto>(file.bytes, expected, "sequence");
      case Type::Kind::optional: return parse<onnx::OptionalProto>(file.bytes, expected, "optional");
      case Type::Kind::map: return parse<onnx::MapProto>(file.bytes, expected, "map");
      default: return parse<onnx::TensorProto>(file.bytes, expected, "tensor");
    }
  });
}

void write_datum(const Datum& datum, const std::filesystem::path& path, std::string_view name) {
  switch (datum.type().kind()) {
    case Type::Kind::sequence: return write_file(path, serialize<onnx::SequenceProto>(datum, name));
    case Type::Kind::optional: return write_file(path, serialize<onnx::OptionalProto>(datum, name));
    case Type::Kind::map: return write_file(path, serialize<onnx::MapProto>(datum, name));
    default: return write_file(path, serialize<onnx::TensorProto>(datum, name));
  }
}

}  // namespace clew::formats
