// Types, arrays and attributes to and from their protobuf messages.
#pragma once

#include <onnx/onnx_pb.h>

#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace clew::ops {

/// The most bytes that protobuf reads or writes as one message.
inline constexpr size_t most_message_bytes = (size_t{1} << 31) - 1;

DType dtype_numbered(int number);

Type from_proto(const onnx::TypeProto& proto);
void to_proto(Type type, onnx::TypeProto& proto);

/// Copies the elements, which must not be external.
Array from_proto(const onnx::TensorProto& proto);
void to_proto(const Array& array, onnx::TensorProto& proto);
/// Sets the element type and shape only.
void describe(const Array& array, onnx::TensorProto& proto);

/// Not for graphs.
AttributeValue from_proto(const onnx::AttributeProto& proto);
void to_proto(const AttributeValue& value, onnx::AttributeProto& proto);

using Opsets = std::map<std::string, int>;
/// Those that are imported, over `opsets`.
Opsets read_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports, Opsets opsets = {});

/// False if the bytes are not such a message.
bool parse_message(std::string_view bytes, google::protobuf::MessageLite& message);
bool parse_message(google::protobuf::io::ZeroCopyInputStream& source, size_t bytes,
                   google::protobuf::MessageLite& message);

/// How many of a node's inputs or outputs a file lists: those that are left out at the end are not.
size_t written_count(const std::vector<ir::Value*>& values);

}  // namespace clew::ops
