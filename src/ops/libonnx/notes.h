// What a file says that has no bearing on results, from its messages to `ir::Notes` and back.
#pragma once

#include <set>

#include "ops/libonnx/protos.h"
#include "types/fail.h"

namespace clew::ops {

using Attributes = std::map<std::string, const onnx::AttributeProto*>;

ir::Notes notes_of(const onnx::TensorProto& proto);
ir::Notes notes_of(const onnx::FunctionProto& proto);
/// The extras are its type, if that has denotations.
ir::Notes notes_of(const onnx::ValueInfoProto& proto);
/// The extras are the docs of its attributes, which in a function may be the call's, and its device configurations.
ir::Notes notes_of(const onnx::NodeProto& proto, const Attributes& attributes);
ir::Notes notes_of_constant(const onnx::NodeProto& proto, const onnx::AttributeProto& value);
/// The extras are its quantization annotations.
ir::Notes notes_of(const onnx::GraphProto& proto, const onnx::ModelProto& model_extras,
                   std::map<std::string, Array> constants);
/// For a value that is described twice. The first wins where they differ.
ir::Notes joined(const ir::Notes& first, const ir::Notes& second);

/// The values of the graph that its extras speak of.
std::set<std::string> names_in_extras(const onnx::GraphProto& proto);

template <class Proto>
Proto extras_as(const std::string& bytes) {
  Proto proto;
  ensure(parse_message(bytes, proto), "notes hold a message");
  return proto;
}

/// From a value's name in the IR to its name in the file that is being written.
using SavedNames = std::map<std::string, std::string>;

/// Each of these adds to a message that is otherwise complete.
void write_denotations(const ir::Remarks& value, onnx::TypeProto& proto);
void write_extras(const ir::Remarks& node, onnx::NodeProto& proto);
void write_annotations(const ir::Remarks& graph, const SavedNames& names, onnx::GraphProto& proto);

inline constexpr std::string_view way_out = "to save the computation alone, trace a call of the model";
[[noreturn]] void fail_dangling(std::string_view what, std::string_view name);

}  // namespace clew::ops
